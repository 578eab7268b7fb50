#ifndef LIBPROF_SAMPLING_PYTHON_SAMPLE_QUEUE_H_
#define LIBPROF_SAMPLING_PYTHON_SAMPLE_QUEUE_H_

#include <sys/types.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "profiler/capture/capture.h"
#include "sampling/python/gil_event.h"

namespace prof {

// Carries the sampler's stacks of threads that hold or await the GIL to the
// collector. Large, and ready for use when all zero.
class GilSampleQueue {
 public:
  // False if there is no room. Signal-safe.
  bool Push(pid_t tid, const GilReport& report,
            absl::Span<const uint64_t> stack);
  // Appends in no particular order.
  void Drain(std::vector<GilEvent>& events);

 private:
  // One thread holds the GIL, so this is two of the collector's turns at 1 kHz.
  static constexpr size_t kEntries = 128;

  enum State : uint8_t { kFree, kFilling, kFull };
  struct Entry {
    pid_t tid;
    size_t size;
    alignas(GilReport) char report[sizeof(GilReport)];
    uint64_t stack[kMaxStackWords];
  };

  std::atomic<State> states_[kEntries];
  Entry entries_[kEntries];
};

}  // namespace prof

#endif  // LIBPROF_SAMPLING_PYTHON_SAMPLE_QUEUE_H_
