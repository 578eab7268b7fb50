#ifndef LIBPROF_PROFILER_RECORD_TICKS_H_
#define LIBPROF_PROFILER_RECORD_TICKS_H_

#include <atomic>
#include <cstdint>
#include <deque>

#include "profiler/clock.h"
#include "profiler/record/cycle_counter_x86_64.h"

namespace prof {

namespace internal {
extern __attribute__((visibility("hidden"))) std::atomic<bool>
    g_ticks_are_cycles;
}  // namespace internal

// A time stamp that is cheaper than NowNs(). Batch::TicksToNs converts it.
inline uint64_t Ticks() {
  if (__builtin_expect(
          internal::g_ticks_are_cycles.load(std::memory_order_relaxed), 1)) {
    return ReadCycleCounter();
  }
  return static_cast<uint64_t>(NowNs());
}

// Makes Ticks() read the cycle counter if the kernel trusts it. Opens a file.
// Only the first call decides, and it must precede every reading.
void ChooseTickSource();

// Converts ticks by interpolating between readings of both clocks, so that
// neither a wrong nominal frequency nor NTP's slewing builds up an error.
class TickConverter {
 public:
  struct Anchor {
    uint64_t ticks;
    int64_t ns;
  };

  static Anchor ReadAnchor();
  void Add(Anchor anchor);
  int64_t ToNs(uint64_t ticks) const;

 private:
  struct Segment {
    Anchor start;
    double ns_per_tick;
  };

  std::deque<Segment> segments_;
};

}  // namespace prof

#endif  // LIBPROF_PROFILER_RECORD_TICKS_H_
