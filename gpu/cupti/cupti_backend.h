#ifndef LIBPROF_GPU_CUPTI_CUPTI_BACKEND_H_
#define LIBPROF_GPU_CUPTI_CUPTI_BACKEND_H_

#include <cstddef>

#include "absl/status/statusor.h"
#include "gpu/calls/call_log.h"
#include "gpu/calls/inbox.h"
#include "gpu/driver/driver.h"
#include "gpu/driver/gpu_timer.h"

namespace prof {

// Whether there is a usable libcupti. Loads it, and leaves the driver alone.
bool LoadCupti(const Driver& driver, GpuInbox& inbox, CallLog& log);

// Subscribes to CUPTI: callbacks write calls to `log`, and activity records
// bring ops to `inbox`. The error says why CUPTI can't be had, as a clause.
//
// CUPTI may call back after Detach, so the result is never destroyed, and the
// arguments must be the same, and alive, for the rest of the process.
absl::StatusOr<GpuTimer*> AttachCupti(const Driver& driver, GpuInbox& inbox,
                                      CallLog& log, size_t budget_bytes);

// For a forked child, in which the parent's subscription must do nothing.
void AbandonCupti();

}  // namespace prof

#endif  // LIBPROF_GPU_CUPTI_CUPTI_BACKEND_H_
