#include "gpu/gpu_source.h"

namespace prof {
std::unique_ptr<Source> MakeGpuSource(const Settings&) { return nullptr; }

}  // namespace prof
