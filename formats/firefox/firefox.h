#ifndef LIBPROF_FORMATS_FIREFOX_FIREFOX_H_
#define LIBPROF_FORMATS_FIREFOX_FIREFOX_H_

#include <optional>

#include "formats/output/output.h"
#include "profiler/metric.h"
#include "profiler/profile.h"

namespace prof {

// Writes the Firefox Profiler's processed format. With a `metric`, the profile
// opens on one more track, whose call tree is that metric's.
void WriteFirefoxProfile(const Profile& profile, std::optional<Metric> metric,
                         Output& output);

}  // namespace prof

#endif  // LIBPROF_FORMATS_FIREFOX_FIREFOX_H_
