#include "profiler/capture/capture.h"

namespace prof {
absl::StatusOr<std::unique_ptr<StackCapture>> StackCapture::Start() {
  return std::make_unique<StackCapture>();
}
size_t CaptureSignalStack(const ucontext_t&, absl::Span<uint64_t>) { return 0; }
size_t CaptureCallerStack(absl::Span<uint64_t>) { return 0; }
size_t CaptureBlockedStack(pid_t, uint64_t, uint64_t, absl::Span<uint64_t>) {
  return 0;
}

}  // namespace prof
