#ifndef LIBPROF_FORMATS_CHROME_CHROME_H_
#define LIBPROF_FORMATS_CHROME_CHROME_H_

#include "formats/output/output.h"
#include "profiler/profile.h"

namespace prof {

// Writes the timeline in the Trace Event format, as Perfetto opens it. Slices
// on a track always nest: those that would not go to a further track.
void WriteChromeTrace(const Profile& profile, Output& output);

}  // namespace prof

#endif  // LIBPROF_FORMATS_CHROME_CHROME_H_
