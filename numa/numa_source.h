#ifndef LIBPROF_NUMA_NUMA_SOURCE_H_
#define LIBPROF_NUMA_NUMA_SOURCE_H_

#include <memory>

#include "profiler/record/source.h"
#include "profiler/settings.h"

namespace prof {

// Times NUMA calls, on Channel::kNuma, and finds where their pages lie.
std::unique_ptr<Source> MakeNumaSource(const Settings& settings);

}  // namespace prof

#endif  // LIBPROF_NUMA_NUMA_SOURCE_H_
