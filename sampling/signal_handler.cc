#include "sampling/signal_handler.h"

#include <sched.h>

#include <cerrno>
#include <cstdlib>
#include <utility>

#include "profiler/clock.h"
#include "profiler/record/ring.h"
#include "sampling/context_x86_64.h"
#include "sampling/handler_guard.h"
#include "sampling/thread_clocks.h"

namespace prof {
namespace {

// Perf ticks that are a period apart, to within this part of one, show that the
// thread ran throughout. That saves two system calls.
constexpr int64_t kSteadyTolerance = 32;
// The small breaks that this hides are made good at the next real reading.
constexpr int kMaxSteadyTicks = 16;
// If the timer finds a thread in user mode this often with no perf tick
// between, the thread has no perf event.
constexpr int kPerfTrustTicks = 4;

struct TickMemory {
  int64_t perf_tick_ns;
  int64_t user_ticks_ns;
  int64_t sleeps;
  int steady_ticks;
  int perf_trust;
};

// Initial-exec, since the other models may allocate at a thread's first access.
__thread TickMemory t_ticks __attribute__((tls_model("initial-exec")));

void ReadOwnTotals(Intake::Hints& hints, ThreadEvent& tick) {
  t_ticks.steady_ticks = 0;
  tick.cpu_ns = ClockNs(CLOCK_THREAD_CPUTIME_ID);
  tick.sleeps = OwnSleepCount();
  if (std::exchange(t_ticks.sleeps, tick.sleeps) != tick.sleeps) {
    hints.slept_ns.store(tick.time_ns, std::memory_order_relaxed);
  }
}

void DescribePerfTick(Intake& intake, Intake::Hints& hints, ThreadEvent& tick) {
  tick.kind = ThreadEvent::Kind::kUserTick;
  tick.span_ns = intake.jittered_period_ns.load(std::memory_order_relaxed);
  tick.restarted = hints.restarted.load(std::memory_order_relaxed);
  if (tick.restarted) hints.restarted.store(false, std::memory_order_relaxed);
  t_ticks.perf_trust = kPerfTrustTicks;
  const int64_t gap_ns =
      tick.time_ns - std::exchange(t_ticks.perf_tick_ns, tick.time_ns);
  if (std::abs(gap_ns - tick.span_ns) > tick.span_ns / kSteadyTolerance ||
      ++t_ticks.steady_ticks > kMaxSteadyTicks) {
    ReadOwnTotals(hints, tick);
  }
}

// Whether the kernel's ticks since the last call all found it in the kernel,
// which is how a page fault shows.
bool UserTimeStoodStill() {
  const int64_t user_ns = ClockNs(ThreadClock(0, CpuClock::kUserTicks));
  return std::exchange(t_ticks.user_ticks_ns, user_ns) == user_ns;
}

// False if the perf event already samples the time that the tick stands for.
bool DescribeTimerTick(Intake& intake, const siginfo_t& info,
                       ThreadEvent& tick) {
  tick.span_ns = intake.pace.timer_ns;
  if (t_ticks.perf_trust == 0) return true;
  if (!tick.in_kernel && !UserTimeStoodStill()) {
    --t_ticks.perf_trust;
    return false;
  }
  tick.kind = ThreadEvent::Kind::kKernelTick;
  tick.in_kernel = true;
  tick.span_ns = intake.pace.period_ns * (int64_t{info.si_overrun} + 1);
  return true;
}

ThreadState OwnDeclaredState() {
  const ThreadState state = DeclareThreadState(ThreadState::kUnknown);
  if (state != ThreadState::kUnknown) DeclareThreadState(state);
  return state;
}

template <typename Capture>
void PushTick(Intake& intake, ThreadEvent& tick, Capture capture) {
  tick.declared = OwnDeclaredState();
  unsigned node = 0;
  if (intake.wants_numa_node && getcpu(nullptr, &node) == 0) {
    tick.numa_node = static_cast<int16_t>(node);
  }
  Intake::Scratch* scratch = intake.TakeScratch(tick.tid);
  if (scratch == nullptr) {
    ++intake.dropped_samples;
    return;
  }
  ExpectStack({scratch->words, scratch->used});
  scratch->used = capture(absl::MakeSpan(scratch->words));
  intake.Push(tick, {scratch->words, scratch->used});
  scratch->taken.store(false, std::memory_order_release);
}

void TakeTick(Intake& intake, SignalSource source, const siginfo_t& info,
              const ucontext_t& context) {
  ThreadEvent tick;
  tick.tid = CurrentTid();
  tick.time_ns = NowNs();
  Intake::Hints& hints = intake.HintsFor(tick.tid);
  if (tick.time_ns - hints.tick_ns.load(std::memory_order_relaxed) >
      intake.pace.steady_look_ns) {
    intake.stirred[tick.tid % intake.stirred.size()] = tick.tid;
  }
  hints.tick_ns.store(tick.time_ns, std::memory_order_relaxed);

  if (source == SignalSource::kPerf) {
    DescribePerfTick(intake, hints, tick);
  } else {
    tick.in_kernel = EndsSystemCall(context);
    if (source == SignalSource::kTimer) {
      if (!DescribeTimerTick(intake, info, tick)) return;
    } else {
      tick.span_ns = intake.trigger == Trigger::kManual ? intake.pace.timer_ns
                                                        : intake.pace.period_ns;
    }
    ReadOwnTotals(hints, tick);
  }
  PushTick(intake, tick, [&](absl::Span<uint64_t> out) {
    return CaptureSignalStack(context, out);
  });
  if (intake.trigger == Trigger::kManual) intake.handled.Ring();
}

}  // namespace

void HandleTick(SignalSource source, const siginfo_t& info,
                const ucontext_t& context) {
  const int saved_errno = errno;
  {
    const InsideHandler inside;
    const IntakeRef intake;
    if (intake) TakeTick(*intake, source, info, context);
  }
  errno = saved_errno;
}

void TickCaller(Intake& intake) {
  ThreadEvent tick;
  tick.tid = CurrentTid();
  tick.time_ns = NowNs();
  tick.span_ns = intake.pace.timer_ns;
  ReadOwnTotals(intake.HintsFor(tick.tid), tick);
  PushTick(intake, tick, CaptureCallerStack);
}

}  // namespace prof
