/* Hosts that make blocking calls and never retry them. */
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

#include "tests/support/host.h"

enum { kWaitNs = 200000, kWaiters = 8 };

static void wait_once(int kind, int epoll) {
  const struct timespec time = {0, kWaitNs};
  struct timeval select_time = {0, kWaitNs / 1000};
  struct epoll_event event;
  int64_t least_ns = kWaitNs;
  const int64_t start_ns = now_ns();
  if (kind == 0) {
    CHECK(poll(NULL, 0, 1) == 0);
    least_ns = 1000000;
  } else if (kind == 1) {
    CHECK(epoll_wait(epoll, &event, 1, 1) == 0);
    least_ns = 1000000;
  } else if (kind == 2) {
    CHECK(select(0, NULL, NULL, NULL, &select_time) == 0);
  } else {
    CHECK(nanosleep(&time, NULL) == 0);
  }
  CHECK(now_ns() - start_ns >= least_ns);
}

NAMED static void* alternate(void* arguments) {
  const int calls = atoi(((char**)arguments)[0]) / kWaiters;
  const int calls_a_round = atoi(((char**)arguments)[1]);
  const int epoll = epoll_create1(0);
  for (int call = 0; call < calls; ++call) {
    if (call % calls_a_round == 0) spin_us(200);
    wait_once((call / calls_a_round + call % calls_a_round) % 4, epoll);
  }
  return NULL;
}

/* The arguments are how many calls to make, and how many after each 200 us. */
SCENARIO(work_and_wait) {
  pthread_t threads[kWaiters];
  for (int i = 0; i < kWaiters; ++i) threads[i] = start_thread(alternate, argv);
  for (int i = 0; i < kWaiters; ++i) join_thread(threads[i]);
}

static void do_nothing(int signal) { (void)signal; }

SCENARIO(own_signals_interrupt) {
  const struct sigaction action = {.sa_handler = do_nothing};
  const int signals[] = {SIGALRM, SIGURG, SIGWINCH};
  for (int i = 0; i < 3; ++i) {
    sigaction(signals[i], &action, NULL);
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL,
                             .sigev_signo = signals[i]};
    const struct itimerspec often = {{0, 5000000}, {0, 5000000}};
    timer_t timer;
    int ends[2];
    char byte;
    CHECK(pipe(ends) == 0);
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    timer_settime(timer, 0, &often, NULL);
    spin_us(20000);
    CHECK(poll(NULL, 0, 60000) == -1 && errno == EINTR);
    /* It did not ask for SA_RESTART. */
    CHECK(read(ends[0], &byte, 1) == -1 && errno == EINTR);
    timer_delete(timer);
  }
}

static char block[1 << 20];

static void* read_all(void* fd) {
  static char sink[1 << 16];
  for (ssize_t size = 1; size != 0;) {
    size = read(*(int*)fd, sink, sizeof sink);
    CHECK(size >= 0);
  }
  return NULL;
}

SCENARIO(large_writes) {
  for (int socket = 0; socket < 2; ++socket) {
    int ends[2];
    CHECK((socket ? socketpair(AF_UNIX, SOCK_STREAM, 0, ends) : pipe(ends)) ==
          0);
    const pthread_t reader = start_thread(read_all, &ends[0]);
    for (int i = 0; i < 200; ++i) {
      spin_us(200);
      CHECK(write(ends[1], block, sizeof block) == sizeof block);
    }
    close(ends[1]);
    join_thread(reader);
  }
}

/* The usual race-free event loop: signals are unblocked only while it waits. */
SCENARIO(unblocks_while_waiting) {
  sigset_t all, none;
  sigfillset(&all);
  sigemptyset(&none);
  const int epoll = epoll_create1(0);
  const struct timespec time = {0, 100000};
  struct epoll_event event;
  sigprocmask(SIG_SETMASK, &all, NULL);
  for (int i = 0; i < 3; ++i) {
    spin_us(10000);
    CHECK(ppoll(NULL, 0, &time, &none) == 0);
    spin_us(10000);
    CHECK(pselect(0, NULL, NULL, NULL, &time, &none) == 0);
    spin_us(10000);
    CHECK(epoll_pwait(epoll, &event, 1, 1, &none) == 0);
  }
}
