// The time inside real sampling signals, 64 distinct frames deep.

#include <dlfcn.h>

#include <atomic>
#include <csignal>
#include <memory>
#include <stdexcept>

#include "benchmarks/harness.h"
#include "profiler/record/ring.h"
#include "sampling/intake.h"
#include "sampling/signal_handler.h"
#include "tests/support/files.h"

namespace prof {
namespace {

// A handler that takes longer has lost its core.
constexpr int64_t kPreemptedNs = 500'000;

void (*g_timed_handler)(int, siginfo_t*, void*);
std::atomic<int64_t> g_handler_ns;
std::atomic<int64_t> g_signals;

void TimeHandler(int signal, siginfo_t* info, void* context) {
  NowNs();  // Warms the clock, whose cost is taken off below.
  const int64_t before_ns = NowNs();
  const int64_t start_ns = NowNs();
  g_timed_handler(signal, info, context);
  const int64_t ns = NowNs() - start_ns - (start_ns - before_ns);
  if (ns < kPreemptedNs) g_handler_ns += ns;
  ++g_signals;
}

void InstallTimed(int signal, void (*handler)(int, siginfo_t*, void*)) {
  g_timed_handler = handler;
  struct sigaction action = {};
  action.sa_sigaction = TimeHandler;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  sigfillset(&action.sa_mask);
  sigaction(signal, &action, nullptr);
}

template <int kFrames>
[[gnu::noinline]] void WorkBelow(int64_t signals) {
  if constexpr (kFrames == 0) {
    for (const int64_t end = g_signals + signals; g_signals < end;) {
    }
  } else {
    WorkBelow<kFrames - 1>(signals);
  }
  asm volatile("" : : "i"(kFrames));
}

// With the benchmark's own frames, 64 in all.
void Work(int64_t signals) { WorkBelow<52>(signals); }

// The CPU timer's signals count towards the time, but not as samples.
double LibprofUs() {
  static const auto kCapture = StackCapture::Start();
  if (!kCapture.ok()) throw std::runtime_error(kCapture.status().ToString());
  const auto intake = std::make_unique<Intake>(Settings());
  intake->Open();
  InstallTimed(SIGURG, [](int, siginfo_t* info, void* context) {
    HandleTick(SourceOf(*info), *info, *static_cast<ucontext_t*>(context));
  });
  int64_t samples = 0;
  int64_t ns = 0;
  {
    const auto perf = PerfTrigger::Open(CurrentTid(), SIGURG, kNsPerMs);
    intake->timers.Arm(CurrentTid(), SIGURG, kNsPerMs);
    StackTable table;
    static uint64_t table_serial = 0;
    ++table_serial;
    // The first turns fill the cache of unwind rules.
    for (int turn = -2; turn < 10; ++turn) {
      const int64_t before_ns = g_handler_ns;
      const int64_t start_ns = NowNs();
      Work(50);
      const int64_t end_ns = NowNs();
      if (turn >= 0) ns += g_handler_ns - before_ns;
      intake->queue.Drain(
          [&](const ThreadEvent& tick, EventQueue::Payload stack) {
            samples +=
                turn >= 0 && tick.time_ns > start_ns && tick.time_ns < end_ns;
            (*kCapture)->Intern(stack, table, table_serial);
          });
      (*kCapture)->Maintain();
    }
    intake->timers.DisarmAll();
  }
  Intake::Close();
  return static_cast<double>(ns) / static_cast<double>(samples) / 1000;
}

double GperftoolsUs() {
  static void* const kLibrary = dlopen("libprofiler.so.0", RTLD_NOW);
  if (kLibrary == nullptr) return kCannotMeasure;
  reinterpret_cast<int (*)(const char*)>(dlsym(kLibrary, "ProfilerStart"))(
      TempPath("gperftools.prof").c_str());
  static const auto kHandler = [] {
    struct sigaction action = {};
    sigaction(SIGPROF, nullptr, &action);
    return action.sa_sigaction;
  }();
  InstallTimed(SIGPROF, kHandler);
  constexpr int kSignals = 40;
  Work(3);
  const int64_t before_ns = g_handler_ns;
  Work(kSignals);
  const int64_t ns = g_handler_ns - before_ns;
  reinterpret_cast<void (*)()>(dlsym(kLibrary, "ProfilerStop"))();
  return static_cast<double>(ns) / kSignals / 1000;
}

}  // namespace

std::vector<Row> BenchmarkRows() {
  return {{"handler/time per sample, 64 frames",
           "us",
           {"libprof", LibprofUs},
           {{"gperftools", GperftoolsUs, 1.0 / 30}},
           1,
           5}};
}

}  // namespace prof
