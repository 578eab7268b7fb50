#ifndef LIBPROF_TESTS_UNWIND_SPIN_H_
#define LIBPROF_TESTS_UNWIND_SPIN_H_

#include <time.h>

// A function that keeps its name and its frame.
#define FRAME __attribute__((noinline, used))
#define NO_TAIL_CALL() __asm__ volatile("")

#define SPIN(seconds)                                              \
  for (double end = CpuSeconds() + (seconds); CpuSeconds() < end;) \
    for (int i = 0; i < 100000; ++i) __asm__ volatile("")

static inline double CpuSeconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

#endif  // LIBPROF_TESTS_UNWIND_SPIN_H_
