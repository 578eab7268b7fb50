#ifndef LIBPROF_REPORT_BUILDER_FINISH_H_
#define LIBPROF_REPORT_BUILDER_FINISH_H_

#include "profiler/profile.h"

namespace prof {

// Makes the sums of a builder into the profile that readers expect: names the
// frames, joins the costs that then coincide, sorts, and sets the duration.
Profile FinishProfile(Profile raw);

}  // namespace prof

#endif  // LIBPROF_REPORT_BUILDER_FINISH_H_
