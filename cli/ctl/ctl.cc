#include "cli/ctl/ctl.h"

namespace prof {
int CtlCommand(const Arguments&) { return kExitError; }

}  // namespace prof
