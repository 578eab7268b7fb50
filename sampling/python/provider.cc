#include "sampling/python/provider.h"

#include <sys/mman.h>

#include <optional>

#include "profiler/capture/process_memory.h"
#include "profiler/record/ring.h"
#include "profiler/unwind/system_x86_64.h"
#include "sampling/python/gil_tracer.h"

namespace prof {

PythonProvider* PythonProvider::Instance() {
  static PythonProvider* const instance = []() -> PythonProvider* {
    // Pages that are never touched cost nothing, and most are not.
    void* memory = mmap(nullptr, sizeof(Tables), PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) return nullptr;
    madvise(memory, sizeof(Tables), MADV_NOHUGEPAGE);
    return new PythonProvider(*static_cast<Tables*>(memory));
  }();
  return instance;
}

void PythonProvider::AddOwnFrames(FrameSink& sink) {
  // In a forked child the first is still right, and the account may be missing.
  const ThreadAccount* account = accounts().FindThread(CurrentTid());
  const uint64_t thread =
      account != nullptr ? account->thread_state : LastThreadState();
  if (thread == 0) return;
  // Only this thread frees its frames, so a page that is there stays there. The
  // thread state itself may have been freed, and given to another.
  ProbedMemory memory;
  uint64_t owner;
  if (memory.Read(thread + interpreter_.layout.thread_pthread, &owner) &&
      owner == ThreadPointer()) {
    frames().Read(interpreter_, thread, memory, sink);
  }
}

void PythonProvider::AddFramesOf(pid_t tid, Memory& memory, FrameSink& sink) {
  const ThreadAccount* account = accounts().FindThread(tid);
  if (account == nullptr) return;
  blocked_capture_start_.Set(Ticks());
  const uint64_t thread = account->thread_state;
  pid_t owner;
  if (memory.Read(thread + interpreter_.layout.thread_tid, &owner) &&
      owner == tid) {
    frames().Read(interpreter_, thread, memory, sink);
  }
}

void PythonProvider::OnSignalStack(absl::Span<const uint64_t> stack) {
  ThreadAccount* account = accounts().FindThread(CurrentTid());
  if (account == nullptr || account->state != GilState::kHolding) return;
  const std::optional<GilReading> reading = account->Read(Ticks());
  if (reading &&
      samples().Push({account->tid, {*reading, 0, GilReport::kSampled}},
                     stack)) {
    account->held_at_last_stack.Set(reading->held);
  }
}

void PythonProvider::OnBlockedStack(pid_t tid,
                                    absl::Span<const uint64_t> stack) {
  const ThreadAccount* account = accounts().FindThread(tid);
  if (account == nullptr) return;
  const std::optional<GilReading> reading = account->Read(Ticks());
  // If the thread woke meanwhile, the stack is of another interval, or garbage.
  if (reading && reading->state != GilState::kReleased &&
      reading->since < blocked_capture_start_) {
    samples().Push({tid, {*reading, 0, GilReport::kAsleep}}, stack);
  }
}

}  // namespace prof
