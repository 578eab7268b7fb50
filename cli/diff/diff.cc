#include "cli/diff/diff.h"

namespace prof {
int DiffCommand(const Arguments&) { return kExitError; }

}  // namespace prof
