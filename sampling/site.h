#ifndef LIBPROF_SAMPLING_SITE_H_
#define LIBPROF_SAMPLING_SITE_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "profiler/records.h"

namespace prof {

struct ScopeNode;

// Where a thread was seen, in a form that outlasts a chunk.
struct SampleSite {
  std::vector<uint64_t> stack;
  const char* stand_in = nullptr;  // The one frame of a site with no stack.
  std::shared_ptr<const ScopeNode> scope;
  uint64_t fiber = 0;
  ThreadState declared = ThreadState::kUnknown;
  int16_t numa_node = -1;

  // A site is either a number of samples, or is reused once a period.
  uint32_t uncounted = 0;
  int64_t tick_cpu_ns = 0;  // The span that reaches this takes the count.
  bool reused = false;

  // Good while the batch has this serial.
  uint64_t origin_serial = UINT64_MAX;
  Origin origin;
};

using SitePtr = std::shared_ptr<SampleSite>;

inline constexpr char kUnsampledFrame[] = "(unsampled)";
inline constexpr char kSignalBlockedFrame[] = "(signal blocked)";

inline SitePtr StandInSite(const char* frame) {
  SitePtr site = std::make_shared<SampleSite>();
  site->stand_in = frame;
  return site;
}

}  // namespace prof

#endif  // LIBPROF_SAMPLING_SITE_H_
