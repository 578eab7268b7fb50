#ifndef LIBPROF_GPU_NVTX_NVTX_SOURCE_H_
#define LIBPROF_GPU_NVTX_NVTX_SOURCE_H_

#include <memory>

#include "profiler/record/source.h"
#include "profiler/settings.h"

namespace prof {

// Records the program's NVTX ranges and marks.
std::unique_ptr<Source> MakeNvtxSource(const Settings& settings);

// Sends libprof's own ranges and marks to an attached NVTX tool.
std::unique_ptr<Source> MakeNvtxOutput(const Settings& settings);

}  // namespace prof

#endif  // LIBPROF_GPU_NVTX_NVTX_SOURCE_H_
