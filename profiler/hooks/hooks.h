#ifndef LIBPROF_PROFILER_HOOKS_HOOKS_H_
#define LIBPROF_PROFILER_HOOKS_HOOKS_H_

#include <atomic>
#include <functional>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"

namespace prof {

struct Hook {
  const char* symbol;
  void* replacement;
  // Set to the function that the host would have called, before the
  // replacement can be. Static, since a call may outlast the HookSet.
  std::atomic<void*>* original;
};

// Redirects the host's calls by patching the GOT of every loaded module, and of
// those loaded later. Destroying it undoes the patches. A symbol that nothing
// defines yet is hooked once something does.
class HookSet {
 public:
  static absl::StatusOr<std::unique_ptr<HookSet>> Install(
      std::vector<Hook> hooks);
  virtual ~HookSet() = default;
};

// While it lives, `changed` runs after each dlopen and dlclose that changed
// the set of modules: on the host's thread where the call was seen, else from
// PollModules. Never two at once.
class ModuleWatch {
 public:
  static absl::StatusOr<std::unique_ptr<ModuleWatch>> Start(
      std::function<void()> changed);
  virtual ~ModuleWatch() = default;
};

// Catches up with loads that no hook saw. The collector calls it each turn.
void PollModules();

}  // namespace prof

#endif  // LIBPROF_PROFILER_HOOKS_HOOKS_H_
