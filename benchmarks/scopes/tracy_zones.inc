// Prints the CPU time of a Tracy zone. Compiled by the benchmark, where Tracy is.
#include <unistd.h>

#include <cstdio>
#include <ctime>
#include <tracy/Tracy.hpp>

static double CpuNs() {
  timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1e9 + now.tv_nsec;
}

int main() {
  constexpr int kZones = 500'000;
  { ZoneScopedN("warm-up"); }
  const double start_ns = CpuNs();
  for (int i = 0; i < kZones; ++i) {
    ZoneScopedN("benchmark");
    asm volatile("" ::: "memory");
  }
  std::printf("%f\n", (CpuNs() - start_ns) / kZones);
  std::fflush(stdout);
  _exit(0);
}
