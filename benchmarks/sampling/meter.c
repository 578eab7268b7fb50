/* Preloaded into a program, samples it as $METER says, and at its exit writes
 * the CPU time of its main thread and of the process to $METER_RESULT.
 *
 * $METER is "libprof", which takes the PROF_* variables, or a trigger with an
 * empty handler at $PROF_HZ: "perf" (with its CPU timer), "bare-perf", "timer"
 * or "direct". $METER_CORE pins the main thread, and leaves others free. */
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/support/host_recording.h"

static int64_t period_ns, thread_start_ns, process_start_ns;
static const char* result_path;

static void empty_handler(int signal) { (void)signal; }

static void arm_perf(void) {
  struct perf_event_attr event = {.size = sizeof event,
                                  .type = PERF_TYPE_SOFTWARE,
                                  .config = PERF_COUNT_SW_CPU_CLOCK,
                                  .sample_period = (uint64_t)period_ns,
                                  .exclude_kernel = 1,
                                  .exclude_hv = 1};
  const int fd = (int)syscall(SYS_perf_event_open, &event, 0, -1, -1, 0);
  const struct f_owner_ex owner = {F_OWNER_TID, gettid()};
  CHECK(fd >= 0 && fcntl(fd, F_SETOWN_EX, &owner) == 0 &&
        fcntl(fd, F_SETSIG, SIGURG) == 0 && fcntl(fd, F_SETFL, O_ASYNC) == 0);
}

static void arm_timer(void) {
  struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID,
                           .sigev_signo = SIGURG};
  event._sigev_un._tid = gettid();
  const struct itimerspec every = {{0, period_ns}, {0, period_ns}};
  timer_t timer;
  CHECK(timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) == 0 &&
        timer_settime(timer, 0, &every, NULL) == 0);
}

static void* signal_directly(void* unused) {
  const pid_t pid = getpid();
  const int state = open("/proc/self/syscall", O_RDONLY);
  for (int64_t due_ns = now_ns();;) {
    due_ns += period_ns;
    if (due_ns < now_ns()) due_ns = now_ns() + period_ns;
    const struct timespec due = {due_ns / 1000000000, due_ns % 1000000000};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
    char text[256];
    if (pread(state, text, sizeof text, 0) > 0 && text[0] == 'r') {
      tgkill(pid, pid, SIGURG);
    }
  }
  return unused;
}

static void write_result(void) {
  const int64_t thread_ns = cpu_ns() - thread_start_ns;
  const int64_t process_ns =
      clock_ns(CLOCK_PROCESS_CPUTIME_ID) - process_start_ns;
  FILE* file = fopen(result_path, "w");
  CHECK(file != NULL);
  fprintf(file, "{\"thread\": %lld, \"process\": %lld}\n", (long long)thread_ns,
          (long long)process_ns);
  fclose(file);
}

static void start_sampling(const char* how) {
  if (strcmp(how, "libprof") == 0) {
    start_recording();
    return;
  }
  const char* hz = getenv("PROF_HZ");
  period_ns = 1000000000 / (hz != NULL ? atoi(hz) : 1000);
  signal(SIGURG, empty_handler);
  if (strstr(how, "perf") != NULL) arm_perf();
  if (strcmp(how, "perf") == 0 || strcmp(how, "timer") == 0) arm_timer();
  if (strcmp(how, "direct") == 0) start_thread(signal_directly, NULL);
}

__attribute__((constructor)) static void start_meter(void) {
  const char* how = getenv("METER");
  if (how != NULL) start_sampling(how);
  const char* core = getenv("METER_CORE");
  if (core != NULL) {
    cpu_set_t cores;
    CPU_ZERO(&cores);
    CPU_SET(atoi(core), &cores);
    CHECK(sched_setaffinity(0, sizeof cores, &cores) == 0);
  }
  result_path = getenv("METER_RESULT");
  if (result_path != NULL) atexit(write_result);
  thread_start_ns = cpu_ns();
  process_start_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
}
