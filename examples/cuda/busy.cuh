// Stand-ins for real work, of known length, so that a profile can be checked.
#ifndef LIBPROF_EXAMPLES_CUDA_BUSY_CUH_
#define LIBPROF_EXAMPLES_CUDA_BUSY_CUH_

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

constexpr long long kMicrosecond = 1000;
constexpr long long kMillisecond = 1000 * kMicrosecond;

__device__ inline long long DeviceNow() {
  long long now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

__device__ inline void KeepDeviceBusy(long long nanoseconds) {
  const long long end = DeviceNow() + nanoseconds;
  while (DeviceNow() < end) {
  }
}

inline long long HostNow() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000 * kMillisecond + now.tv_nsec;
}

// A macro, so that the time is spent on the line that uses it.
#define KEEP_HOST_BUSY(nanoseconds)                                       \
  for (const long long end = HostNow() + (nanoseconds); HostNow() < end;) \
    for (volatile int spin = 0; spin < 5000; spin = spin + 1) {           \
    }

#define CHECK_CUDA(call)                                      \
  do {                                                        \
    const cudaError_t error = (call);                         \
    if (error != cudaSuccess) {                               \
      fprintf(stderr, "%s:%d: %s (%d)\n", __FILE__, __LINE__, \
              cudaGetErrorString(error), error);              \
      exit(1);                                                \
    }                                                         \
  } while (0)

#endif  // LIBPROF_EXAMPLES_CUDA_BUSY_CUH_
