#include <unistd.h>

#include "tests/support/host_recording.h"

/* The time that a loop on the clock really got: all but its interruptions. */
NAMED static int64_t useful_ns(int64_t wanted_ns) {
  enum { kLongestTurnNs = 400 };
  int64_t useful = 0;
  for (int64_t before = now_ns(); useful < wanted_ns;) {
    const int64_t now = now_ns();
    if (now - before < kLongestTurnNs) useful += now - before;
    before = now;
  }
  return useful;
}

NAMED static int64_t descend(int frames, int64_t wanted_ns) {
  return frames == 0 ? useful_ns(wanted_ns) : descend(frames - 1, wanted_ns);
}

/* Prints the CPU time that went to anything else, for each ns of work 32 frames
 * deep. With an argument, the parent process's time counts too. */
SCENARIO(overhead) {
  enum { kFrames = 32 };
  clockid_t parent;
  CHECK(clock_getcpuclockid(getppid(), &parent) == 0);
  descend(kFrames, 300000000);
  int64_t spent_ns = -clock_ns(CLOCK_PROCESS_CPUTIME_ID);
  if (argv[0] != NULL) spent_ns -= clock_ns(parent);
  const int64_t work_ns = descend(kFrames, 500000000);
  spent_ns += clock_ns(CLOCK_PROCESS_CPUTIME_ID);
  if (argv[0] != NULL) spent_ns += clock_ns(parent);
  printf("%f\n", (double)(spent_ns - work_ns) / (double)work_ns);
}

/* Loads the libraries in its arguments, and prints how many ms a start takes.
 */
SCENARIO(start_time) {
  for (; *argv != NULL; ++argv) CHECK(dlopen(*argv, RTLD_LAZY) != NULL);
  libprof_function("prof_start");
  const int64_t start_ns = now_ns();
  start_recording();
  printf("%f\n", (double)(now_ns() - start_ns) / 1e6);
  stop_recording();
}
