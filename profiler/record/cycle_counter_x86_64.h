#ifndef LIBPROF_PROFILER_RECORD_CYCLE_COUNTER_X86_64_H_
#define LIBPROF_PROFILER_RECORD_CYCLE_COUNTER_X86_64_H_

#include <cstdint>
#include <string_view>

namespace prof {

// The kernel's name for the clock source that reads this counter.
inline constexpr std::string_view kCycleCounterClockSource = "tsc";

inline uint64_t ReadCycleCounter() { return __builtin_ia32_rdtsc(); }

}  // namespace prof

#endif  // LIBPROF_PROFILER_RECORD_CYCLE_COUNTER_X86_64_H_
