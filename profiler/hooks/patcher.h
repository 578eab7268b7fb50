#ifndef LIBPROF_PROFILER_HOOKS_PATCHER_H_
#define LIBPROF_PROFILER_HOOKS_PATCHER_H_

#include <cstddef>
#include <string>
#include <vector>

#include "profiler/hooks/dynamic_module.h"
#include "profiler/hooks/hooks.h"
#include "profiler/hooks/loader_lock.h"

namespace prof {

// Keeps the slots of all loaded modules in step with a list of hooks. For use
// under WithLoaderLock. It calls nothing of the loader's that sets dlerror.
class Patcher {
 public:
  // The hooks are oldest first. Takes effect at the next Update.
  void SetHooks(const std::vector<Hook>& hooks);

  // Returns at once if nothing has changed.
  void Update(LoaderCounts counts);
  // False if the last Update met a module that was still being loaded.
  bool is_complete() const { return !stale_; }
  // Patches the lazy slots that the loader has bound since they were seen.
  // Follows an Update.
  void RecheckLazySlots();

  // From now on, a new module may prefer its own dependencies' definitions.
  void ExpectDeepBinding() { deep_binding_ = true; }
  // Whether dlopen finds the same file for libprof as for the code at `caller`.
  bool OpensAlike(const char* file, const void* caller) const;

  bool IsHookedInLookups(const char* symbol) const;
  void* ReplacementFor(void* function) const;

 private:
  struct Slot {
    SymbolImport import;
    void* before = nullptr;
    void* written = nullptr;  // Null: not patched.
    bool was_lazy = false;
  };
  struct Patched {
    DynamicModule module;
    std::string build_id;
    bool searches_globals_first = false;
    size_t scanned_names = 0;
    std::vector<SymbolExport> exports;
    std::vector<Slot> slots;
  };
  struct Definition {
    SymbolExport exported;
    size_t module;
  };
  struct Target {
    std::vector<Hook> hooks;
    std::vector<Definition> definitions;  // In load order.
    void* original = nullptr;
    void* replacement = nullptr;
    void* in_lookups = nullptr;
  };

  void ListModules(bool any_removed);
  void Scan(Patched& patched) const;
  void ChainHooks();
  void Patch(size_t module, bool only_lazy);
  void* WantedValue(size_t module, Slot& slot, void* value);
  bool WouldBindToOriginal(size_t module, const SymbolImport& import);
  std::vector<bool> Dependencies(std::vector<size_t> roots) const;
  size_t StartupModuleCount();

  SymbolNames names_;
  std::vector<Target> targets_;  // By symbol.
  std::vector<Patched> modules_;
  LoaderCounts counts_;
  size_t startup_modules_ = 0;
  bool stale_ = true;
  bool deep_binding_ = false;
};

}  // namespace prof

#endif  // LIBPROF_PROFILER_HOOKS_PATCHER_H_
