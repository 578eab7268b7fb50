// A C++ host that unwinds all the time, and uses thread-local storage.
#include <poll.h>

#include <atomic>
#include <stdexcept>
#include <thread>

#include "tests/support/host.h"

namespace {

std::atomic<int> destroyed{0};

struct WorksAtTheEnd {
  ~WorksAtTheEnd() {
    spin_us(5000);
    ++destroyed;
  }
};

NAMED void Throw(int depth) {
  if (depth == 0) throw std::runtime_error("thrown");
  Throw(depth - 1);
}

extern "C" NAMED void throw_and_catch() {
  thread_local const WorksAtTheEnd kStorage;
  while (cpu_ns() < 100'000'000) {
    try {
      Throw(8);
      CHECK(!"returned");
    } catch (const std::runtime_error& error) {
      CHECK(strcmp(error.what(), "thrown") == 0);
    }
  }
}

// Cancellation unwinds through the hook on ppoll.
void* WaitToBeCancelled(void* unused) {
  const WorksAtTheEnd local;
  ppoll(nullptr, 0, nullptr, nullptr);
  return unused;
}

}  // namespace

SCENARIO(exceptions) {
  const pthread_t waiter = start_thread(WaitToBeCancelled, nullptr);
  std::thread first(throw_and_catch);
  std::thread second(throw_and_catch);
  first.join();
  second.join();
  pthread_cancel(waiter);
  join_thread(waiter);
  CHECK(destroyed == 3);
}
