#include "cli/doctor/doctor.h"

namespace prof {
int DoctorCommand(const Arguments&) { return kExitError; }

}  // namespace prof
