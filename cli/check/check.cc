#include "cli/check/check.h"

namespace prof {
int CheckCommand(const Arguments&) { return kExitError; }

}  // namespace prof
