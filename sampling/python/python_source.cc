#include "sampling/python/python_source.h"

namespace prof {
std::unique_ptr<Source> MakePythonSource(const Settings&) { return nullptr; }

}  // namespace prof
