#ifndef LIBPROF_API_SESSION_PROCESS_EVENTS_H_
#define LIBPROF_API_SESSION_PROCESS_EVENTS_H_

#include <memory>

#include "absl/status/statusor.h"
#include "profiler/hooks/hooks.h"

namespace prof {

// Keeps the recordings right when the host forks, execs or exits. The hooks
// last as long as the result; the fork and exit handlers stay, and do nothing
// while nothing records.
absl::StatusOr<std::unique_ptr<HookSet>> WatchProcessEvents();

}  // namespace prof

#endif  // LIBPROF_API_SESSION_PROCESS_EVENTS_H_
