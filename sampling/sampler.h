#ifndef LIBPROF_SAMPLING_SAMPLER_H_
#define LIBPROF_SAMPLING_SAMPLER_H_

#include <memory>

#include "profiler/record/source.h"
#include "profiler/settings.h"

namespace prof {

// Samples every thread of the process.
std::unique_ptr<Source> MakeSampler(const Settings& settings);

// Under Trigger::kManual, samples the process now.
absl::Status SampleNow();

}  // namespace prof

#endif  // LIBPROF_SAMPLING_SAMPLER_H_
