#ifndef LIBPROF_SAMPLING_PYTHON_PROVIDER_H_
#define LIBPROF_SAMPLING_PYTHON_PROVIDER_H_

#include <sys/types.h>

#include <atomic>
#include <cstdint>

#include "profiler/capture/frame_provider.h"
#include "sampling/python/frames.h"
#include "sampling/python/gil_accounts.h"
#include "sampling/python/interpreter.h"
#include "sampling/python/sample_queue.h"

namespace prof {

// Gives every capture Python's frames, and passes the sampler's stacks of the
// GIL's holder and waiters on. Holds all that handlers and hooks may still be
// using after a stop, so the one instance is never destroyed.
class PythonProvider final : public FrameProvider {
 public:
  // Null if there is no memory for it.
  static PythonProvider* Instance();

  // Not while it is the frame provider.
  void SetInterpreter(const Interpreter& interpreter) {
    interpreter_ = interpreter;
  }

  PythonFrames& frames() { return tables_.frames; }
  GilAccounts& accounts() { return tables_.accounts; }
  GilSampleQueue& samples() { return tables_.samples; }

  void AddOwnFrames(FrameSink& sink) override;
  void AddFramesOf(pid_t tid, Memory& memory, FrameSink& sink) override;
  void OnSignalStack(absl::Span<const uint64_t> stack) override;
  void OnBlockedStack(pid_t tid, absl::Span<const uint64_t> stack) override;
  FrameId Intern(uint64_t id, StackTable& table) override {
    return frames().Intern(id, table);
  }

 private:
  struct Tables {
    PythonFrames frames;
    GilAccounts accounts;
    GilSampleQueue samples;
  };

  explicit PythonProvider(Tables& tables) : tables_(tables) {}

  Tables& tables_;
  Interpreter interpreter_;
  Relaxed<uint64_t> blocked_capture_start_{};
};

}  // namespace prof

#endif  // LIBPROF_SAMPLING_PYTHON_PROVIDER_H_
