#ifndef LIBPROF_GPU_CUDA_ATTACHMENT_H_
#define LIBPROF_GPU_CUDA_ATTACHMENT_H_

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>

#include "gpu/calls/call_log.h"
#include "gpu/calls/inbox.h"
#include "gpu/device_directory.h"
#include "gpu/driver/driver.h"
#include "gpu/driver/gpu_timer.h"
#include "gpu/events/event_capture.h"
#include "profiler/hooks/hooks.h"
#include "profiler/record/own_thread.h"
#include "profiler/settings.h"

namespace prof {

// libprof's hold on the process's CUDA: chooses a back end once the host has
// loaded the driver, and polls it on a thread of its own. There is one in a
// process, never destroyed, since CUDA may call back at any time.
class CudaAttachment {
 public:
  static CudaAttachment& Get();
  static CudaAttachment* IfCreated();

  void Start(GpuBackend choice, size_t budget_bytes);
  void Stop();

  // Attaches if the driver has been loaded since. It may run under the loader's
  // or the driver's lock, so it never waits for another thread: it returns
  // false if the attachment was busy.
  bool CatchUp();
  // Repeats a CatchUp that found the attachment busy, or came too early. For
  // the collector's thread.
  void RetryCatchUp();
  // From inside cuInit, whether or not anything is recording.
  static void OnDriverInitialized();

  // Moves what has finished to the inbox.
  void Settle();

  GpuInbox& inbox() { return inbox_; }
  DeviceDirectory& devices() { return devices_; }

 private:
  CudaAttachment() = default;

  static void OnFirstCall();
  static void DetachAtExit();
  void PollUntilStopped();

  // With the mutex held.
  void Attach();
  bool WantsCupti() const;
  void AttachEvents(bool record_calls);
  void Drain(int64_t patience_ns);
  void Detach();

  GpuInbox inbox_;
  CallLog log_{inbox_};
  EventCapture events_{inbox_, log_};
  DeviceDirectory devices_;
  std::atomic<bool> missed_catch_up_{false};
  std::atomic<bool> has_seen_driver_{false};
  std::atomic<const Driver*> awaited_driver_{nullptr};  // Until its cuInit.
  int64_t seen_initialized_ns_ = 0;                     // By RetryCatchUp.

  std::mutex mutex_;
  bool started_ = false;
  bool attached_ = false;
  bool detaches_at_exit_ = false;
  bool exiting_ = false;
  GpuBackend choice_ = GpuBackend::kAuto;
  size_t budget_bytes_ = 0;
  std::optional<Driver> driver_;
  GpuTimer* timer_ = nullptr;
  std::unique_ptr<HookSet> hooks_;
  std::unique_ptr<OwnThread> poller_;
  std::condition_variable stopped_;
};

}  // namespace prof

#endif  // LIBPROF_GPU_CUDA_ATTACHMENT_H_
