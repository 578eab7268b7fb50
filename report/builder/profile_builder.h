#ifndef LIBPROF_REPORT_BUILDER_PROFILE_BUILDER_H_
#define LIBPROF_REPORT_BUILDER_PROFILE_BUILDER_H_

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>

#include "profiler/profile.h"
#include "profiler/timeline.h"

namespace prof {

struct BuildOptions {
  // Past this, records count in the totals but are not kept in the profile.
  size_t max_timeline_bytes = std::numeric_limits<size_t>::max();
  // Past this, costs of new stacks and threads are pooled, and counted as lost.
  size_t max_table_bytes = std::numeric_limits<size_t>::max();
};

// Turns a timeline into a profile: orders its records, runs them through the
// blame engine, sums the costs and names the frames. A record from before an
// earlier watermark is counted as late. A copy goes on independently, which is
// how a snapshot is taken.
class ProfileBuilder : public TimelineSink {
 public:
  explicit ProfileBuilder(const BuildOptions& options = {});

  void Add(const Timeline& part, int64_t watermark_ns) override;
  // Reads symbols from files, for frames that the timeline has none for.
  Profile Finish() &&;

 private:
  Timeline all_;
};

}  // namespace prof

#endif  // LIBPROF_REPORT_BUILDER_PROFILE_BUILDER_H_
