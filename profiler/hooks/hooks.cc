#include "profiler/hooks/hooks.h"

namespace prof {
absl::StatusOr<std::unique_ptr<HookSet>> HookSet::Install(std::vector<Hook>) {
  return std::make_unique<HookSet>();
}
absl::StatusOr<std::unique_ptr<ModuleWatch>> ModuleWatch::Start(
    std::function<void()>) {
  return std::make_unique<ModuleWatch>();
}
void PollModules() {}

}  // namespace prof
