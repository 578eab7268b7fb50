#include "cli/run/run.h"

namespace prof {
int RunCommand(const Arguments&) { return kExitError; }

}  // namespace prof
