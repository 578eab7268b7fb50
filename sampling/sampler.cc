#include "sampling/sampler.h"

namespace prof {
std::unique_ptr<Source> MakeSampler(const Settings&) { return nullptr; }
absl::Status SampleNow() { return absl::UnimplementedError("manual sampling"); }

}  // namespace prof
