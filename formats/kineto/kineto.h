#ifndef LIBPROF_FORMATS_KINETO_KINETO_H_
#define LIBPROF_FORMATS_KINETO_KINETO_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "formats/trace/input_file.h"
#include "formats/trace/trace.h"

namespace prof {

// Reads a PyTorch (Kineto) trace: an object with "traceEvents", or a bare array
// of events. `instance` tells its process from those of other traces.
absl::StatusOr<Trace> ReadKineto(ByteSource bytes, uint64_t instance);

}  // namespace prof

#endif  // LIBPROF_FORMATS_KINETO_KINETO_H_
