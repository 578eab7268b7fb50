#ifndef LIBPROF_PROFILER_RECORD_OWN_THREAD_H_
#define LIBPROF_PROFILER_RECORD_OWN_THREAD_H_

#include <pthread.h>
#include <sys/types.h>

#include <functional>
#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace prof {

// A thread of libprof's. It has every signal blocked, is InsideProfiler, is in
// no profile, and lets no exception out.
class OwnThread {
 public:
  enum class Descriptors {
    kShared,   // The host's table, which CUDA calls need.
    kPrivate,  // An empty table that the host can neither see nor close.
  };

  // `name` starts with "prof-" and has at most 15 characters.
  static absl::StatusOr<std::unique_ptr<OwnThread>> Start(
      const char* name, Descriptors descriptors, std::function<void()> body);
  ~OwnThread();  // Joins.
};

// True from before a thread of libprof's can be listed in /proc until after.
// May wait a moment for one that is starting.
bool IsOwnThread(pid_t tid);

// Runs `work` on a thread with private descriptors, and waits for it.
absl::Status RunWithPrivateDescriptors(absl::FunctionRef<void()> work);

// While one lives, what the thread calls is libprof's doing, and hooks pass it
// through unrecorded. Nests. Signal-safe.
class InsideProfiler {
 public:
  InsideProfiler();
  InsideProfiler(const InsideProfiler&) = delete;
  InsideProfiler& operator=(const InsideProfiler&) = delete;
  ~InsideProfiler();

  static bool Active();
};

}  // namespace prof

#endif  // LIBPROF_PROFILER_RECORD_OWN_THREAD_H_
