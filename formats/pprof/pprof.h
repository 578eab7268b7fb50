#ifndef LIBPROF_FORMATS_PPROF_PPROF_H_
#define LIBPROF_FORMATS_PPROF_PPROF_H_

#include "formats/output/output.h"
#include "profiler/metric.h"
#include "profiler/profile.h"

namespace prof {

// Writes a perftools.profiles.Profile message, with every metric as a sample
// type. pprof shows `first_metric` unless told otherwise.
void WritePprof(const Profile& profile, Metric first_metric, Output& output);

}  // namespace prof

#endif  // LIBPROF_FORMATS_PPROF_PPROF_H_
