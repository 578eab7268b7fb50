#include "sampling/heap/heap_source.h"

namespace prof {
std::unique_ptr<Source> MakeHeapSource(const Settings&) { return nullptr; }

}  // namespace prof
