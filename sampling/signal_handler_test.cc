#include "sampling/signal_handler.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cerrno>
#include <vector>

#include "profiler/record/ring.h"
#include "sampling/sampling_signal.h"

namespace prof {
namespace {

// The most of an alternate stack that one signal has used.
size_t StackUsedBySignal() {
  constexpr char kPaint = 0x5a;
  std::vector<char> memory(256 << 10, kPaint);
  const stack_t stack = {memory.data(), 0, memory.size()};
  stack_t before;
  sigaltstack(&stack, &before);
  errno = EXDEV;
  SendDirectSignal(CurrentTid(), SIGURG);
  EXPECT_EQ(errno, EXDEV);
  sigaltstack(&before, nullptr);
  return memory.end() - std::find_if(memory.begin(), memory.end(),
                                     [](char byte) { return byte != kPaint; });
}

TEST(SignalHandler, UsesLittleStackAndKeepsErrno) {
#if defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
  GTEST_SKIP() << "sanitizers enlarge frames and defer signals";
#endif
#endif
  struct sigaction empty = {};
  empty.sa_handler = [](int) {};
  empty.sa_flags = SA_ONSTACK;
  sigaction(SIGURG, &empty, nullptr);
  const size_t kernel_bytes = StackUsedBySignal();

  const auto capture = StackCapture::Start();
  ASSERT_TRUE(capture.ok());
  Settings settings;
  settings.trigger = Trigger::kDirect;
  const auto intake = std::make_unique<Intake>(settings);
  intake->Open();
  ASSERT_TRUE(ClaimSamplingSignal(SIGURG).ok());
  // The first has nothing cached.
  const size_t bytes = std::max(StackUsedBySignal(), StackUsedBySignal());
  Intake::Close();
  ReleaseSamplingSignal();

  int ticks = 0;
  intake->queue.Drain([&](const ThreadEvent&, EventQueue::Payload stack) {
    ticks += !stack.empty();
  });
  EXPECT_EQ(ticks, 2);
#ifdef NDEBUG
  EXPECT_LE(bytes - kernel_bytes, 2560);
#else
  EXPECT_LE(bytes - kernel_bytes, 4096);
#endif
}

TEST(SignalHandler, RefusesSignalsThatWouldHarmTheHost) {
  for (const int signal : {SIGKILL, SIGSEGV, SIGCHLD, SIGRTMIN - 1, 65, -1}) {
    EXPECT_TRUE(absl::IsInvalidArgument(ClaimSamplingSignal(signal))) << signal;
  }
}

}  // namespace
}  // namespace prof
