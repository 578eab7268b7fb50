#ifndef LIBPROF_API_SESSION_SOURCES_H_
#define LIBPROF_API_SESSION_SOURCES_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "api/collector/collector.h"
#include "profiler/settings.h"

namespace prof {

// The sources that one recording started. Destruction stops them.
class SourceSet {
 public:
  ~SourceSet() { Stop(); }

  // Starts those that `settings` asks for and `running`, which may be null, has
  // not started already.
  absl::Status Start(const Settings& settings, const Settings* running);
  void Settle();
  void Stop();

  std::vector<RunningSource*> List() const;

 private:
  std::vector<std::unique_ptr<RunningSource>> sources_;
};

// Notes on what `wanted` asks for and the running sources do otherwise.
std::vector<std::string> DescribeConflicts(const Settings& wanted,
                                           const Settings& running);

}  // namespace prof

#endif  // LIBPROF_API_SESSION_SOURCES_H_
