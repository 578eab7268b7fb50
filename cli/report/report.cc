#include "cli/report/report.h"

namespace prof {
int ReportCommand(const Arguments&) { return kExitError; }

}  // namespace prof
