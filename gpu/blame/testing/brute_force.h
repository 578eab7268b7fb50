#ifndef LIBPROF_GPU_BLAME_TESTING_BRUTE_FORCE_H_
#define LIBPROF_GPU_BLAME_TESTING_BRUTE_FORCE_H_

#include <map>
#include <string>

#include "gpu/blame/coverage.h"
#include "profiler/timeline.h"

namespace prof {

// The definitions of docs/metrics.md, applied to a random timeline one tick at
// a time. Keys are "METRIC TID STACK", and "FIELD UUID" for DeviceSummary.
std::map<std::string, double> BlameByBruteForce(const Timeline& timeline,
                                                const Interval& cut);

}  // namespace prof

#endif  // LIBPROF_GPU_BLAME_TESTING_BRUTE_FORCE_H_
