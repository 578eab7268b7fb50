#include "cli/export/export.h"

namespace prof {
int ExportCommand(const Arguments&) { return kExitError; }

}  // namespace prof
