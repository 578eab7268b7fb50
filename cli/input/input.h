#ifndef LIBPROF_CLI_INPUT_INPUT_H_
#define LIBPROF_CLI_INPUT_INPUT_H_

#include <cstddef>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/common/flags.h"
#include "formats/load/load.h"
#include "report/query/selection.h"
#include "report/query/site_finder.h"

namespace prof {

// What the commands that read profiles take from their command lines.
struct Input {
  LoadOptions load;
  Filter filter;

  // --thread, --function, --range, --from and --to.
  void AddFlags(std::vector<Flag>& flags);

  // Loads the files, with a progress bar, and applies the filter.
  absl::StatusOr<Profile> Read(const Arguments& files) const;
};

// --framework, --no-frameworks and --skip-frames.
void AddSiteFlags(std::vector<Flag>& flags, SiteOptions& sites);

// Actions for Flag::apply. A count of 0 is stored as no limit.
std::function<absl::Status(std::string_view)> StoreMetricIn(
    std::optional<Metric>& metric);
std::function<absl::Status(std::string_view)> StoreLimitIn(size_t& limit);

}  // namespace prof

#endif  // LIBPROF_CLI_INPUT_INPUT_H_
