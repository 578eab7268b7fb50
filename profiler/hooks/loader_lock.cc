#include "profiler/hooks/loader_lock.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>

#include <atomic>
#include <ctime>
#include <exception>
#include <mutex>
#include <new>

namespace prof {
namespace {

std::atomic<int> guarded_threads{0};
std::atomic<int> forking_threads{0};
std::atomic<uint32_t> fork_generation{0};
[[gnu::tls_model("initial-exec")]] thread_local int guard_depth = 0;
[[gnu::tls_model("initial-exec")]] thread_local bool is_forking = false;

// Only ever taken inside the loader's lock, which race detectors cannot see.
std::recursive_mutex visible_lock;

// Gives up after about two seconds: the other side may be waiting for a lock
// that this thread holds, and a hang is the worse outcome.
bool AwaitZero(const std::atomic<int>& count) {
  constexpr timespec kPause = {0, 100'000};
  for (int i = 0; i < 12'000; ++i) {
    if (count.load() <= 0) return true;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    nanosleep(&kPause, nullptr);
    pthread_setcancelstate(cancel_state, nullptr);
  }
  return false;
}

void BeforeFork() {
  is_forking = true;
  ++forking_threads;
  if (guard_depth == 0) AwaitZero(guarded_threads);
}

void AfterForkInParent() {
  is_forking = false;
  --forking_threads;
}

void AfterForkInChild() {
  is_forking = false;
  forking_threads = 0;
  guarded_threads = guard_depth > 0;
  if (guard_depth == 0) new (&visible_lock) std::recursive_mutex;
  ++fork_generation;
}

// Early, so that in a child it runs before handlers that install hooks again.
[[gnu::constructor(101)]] void WatchForks() {
  pthread_atfork(BeforeFork, AfterForkInParent, AfterForkInChild);
}

void Iterate(absl::FunctionRef<void(LoaderCounts)> work) {
  struct Call {
    absl::FunctionRef<void(LoaderCounts)> work;
    std::exception_ptr error;
  } call{work, nullptr};
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* data) {
        auto& call = *static_cast<Call*>(data);
        try {
          std::lock_guard lock(visible_lock);
          call.work({info->dlpi_adds, info->dlpi_subs});
        } catch (const std::exception&) {
          call.error = std::current_exception();
        }
        return 1;
      },
      &call);
  if (call.error) std::rethrow_exception(call.error);
}

}  // namespace

ForkGuard::ForkGuard() {
  if (guard_depth++ > 0) return;
  ++guarded_threads;
  if (is_forking) return;
  for (bool patient = true; patient && forking_threads.load() > 0;) {
    --guarded_threads;
    patient = AwaitZero(forking_threads);
    ++guarded_threads;
  }
}

ForkGuard::~ForkGuard() {
  if (--guard_depth == 0) --guarded_threads;
}

bool ForkGuard::HeldByThisThread() { return guard_depth > 0; }

uint32_t ForkGuard::Generation() { return fork_generation.load(); }

#ifdef DLFO_STRUCT_HAS_EH_DBASE  // glibc 2.35 and later.

void WithLoaderLock(absl::FunctionRef<void(LoaderCounts)> work) {
  ForkGuard guard;
  Iterate(work);
}

// The loader lists a module before it relocates it, and makes it findable
// after.
bool IsRelocated(const void* address) {
  dl_find_object found;
  return _dl_find_object(const_cast<void*>(address), &found) == 0;
}

#else

// dladdr waits for any dlopen in progress. If nothing was added since before
// it, every listed module is relocated.
void WithLoaderLock(absl::FunctionRef<void(LoaderCounts)> work) {
  const bool nested = ForkGuard::HeldByThisThread();
  for (bool done = false; !done;) {
    LoaderCounts before;
    if (!nested) {
      {
        ForkGuard guard;
        Iterate([&](LoaderCounts counts) { before = counts; });
      }
      Dl_info unused;
      dladdr(&before, &unused);
    }
    ForkGuard guard;
    Iterate([&](LoaderCounts counts) {
      done = nested || counts.adds == before.adds;
      if (done) work(counts);
    });
  }
}

bool IsRelocated(const void*) { return true; }

#endif

}  // namespace prof
