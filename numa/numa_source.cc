#include "numa/numa_source.h"

namespace prof {
std::unique_ptr<Source> MakeNumaSource(const Settings&) { return nullptr; }

}  // namespace prof
