#ifndef LIBPROF_SAMPLING_HEAP_HEAP_SOURCE_H_
#define LIBPROF_SAMPLING_HEAP_HEAP_SOURCE_H_

#include <memory>

#include "profiler/record/source.h"
#include "profiler/settings.h"

namespace prof {

// Samples allocations, on Channel::kHeap, and reads resident memory.
std::unique_ptr<Source> MakeHeapSource(const Settings& settings);

}  // namespace prof

#endif  // LIBPROF_SAMPLING_HEAP_HEAP_SOURCE_H_
