#include "gpu/cupti/cupti_backend.h"

#include <cupti_driver_cbid.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <limits>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "gpu/cupti/activity_buffers.h"
#include "gpu/cupti/api_callbacks.h"
#include "gpu/cupti/cupti_library.h"
#include "profiler/clock.h"

namespace prof {
namespace {

// KERNEL would run kernels one at a time. MEMCPY2 is peer copies, and OVERHEAD
// has the stalls on a full queue.
constexpr CUpti_ActivityKind kActivityKinds[] = {
    CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
    CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_KIND_MEMSET,
    CUPTI_ACTIVITY_KIND_OVERHEAD};

// A flush takes CUPTI's locks, so it is rare unless buffers are filling. Then
// it keeps half a MiB of them in use at 200,000 launches a second.
constexpr int64_t kCuptiFlushPeriodNs = 50 * kNsPerMs;
constexpr int64_t kBusyCuptiFlushPeriodNs = 10 * kNsPerMs;
constexpr std::chrono::milliseconds kCuptiDrainPause{1};
// Any one comparison of two clocks can be preempted.
constexpr int kClockComparisons = 8;

class CuptiBackend final : public GpuTimer {
 public:
  // CUPTI's buffer and clock callbacks take no argument of ours.
  static inline std::atomic<CuptiBackend*> instance{nullptr};

  CuptiBackend(const Cupti& cupti, const Driver& driver, GpuInbox& inbox,
               CallLog& log)
      : cupti_(cupti),
        driver_(driver),
        inbox_(inbox),
        buffers_(inbox),
        callbacks_(cupti_, driver, log) {}

  // Subscribes before all else, so that another tool is left undisturbed.
  CUptiResult Attach(size_t budget_bytes) {
    if (subscriber_ != nullptr) Unsubscribe();  // That of a forked parent.
    CUptiResult result = cupti_.subscribe(&subscriber_, &OnCallback, nullptr);
    if (result != CUPTI_SUCCESS) {
      subscriber_ = nullptr;
      return result;
    }
    buffers_.SetBudget(budget_bytes);
    result = AdoptClock();
    if (result == CUPTI_SUCCESS) {
      result = cupti_.register_buffers(&OnBufferWanted, &OnBufferDone);
    }
    if (result == CUPTI_SUCCESS) result = callbacks_.Enable(subscriber_);
    for (const CUpti_ActivityKind kind : kActivityKinds) {
      if (result == CUPTI_SUCCESS) result = cupti_.enable(kind);
    }
    if (result != CUPTI_SUCCESS) {
      DisableActivity();
      Unsubscribe();
    }
    return result;
  }

  const Cupti& cupti() const { return cupti_; }

  int64_t PollPeriodNs() const override {
    return busy_ ? kBusyCuptiFlushPeriodNs : kCuptiFlushPeriodNs;
  }

  void Poll() override {
    const uint64_t loan = buffers_.LastLoan();
    busy_ = loan - std::exchange(polled_loan_, loan) > 1;
    cupti_.flush_all(0);
    CountDropped(nullptr, 0);
  }

  // A plain flush keeps only the buffers that hold an unfinished op.
  void Drain(int64_t patience_ns) override {
    const int64_t deadline_ns = NowNs() + patience_ns;
    cupti_.flush_all(0);
    const uint64_t last_loan = buffers_.LastLoan();
    while (!(drained_ = !buffers_.HoldsRecordsUpTo(last_loan)) &&
           NowNs() < deadline_ns) {
      std::this_thread::sleep_for(kCuptiDrainPause);
      cupti_.flush_all(0);
    }
  }

  void Detach(bool process_is_exiting) override {
    cupti_.flush_all(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    DisableActivity();
    // Other threads may have launched meanwhile.
    cupti_.flush_all(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    CountDropped(nullptr, 0);
    if (process_is_exiting || !Finalize()) Unsubscribe();
    subscriber_ = nullptr;
  }

 private:
  // Before CUDA 13.3, a context that is older than the subscription keeps
  // CUPTI's own clock, whatever is registered. So ours continues that one,
  // without its steps, and one offset converts the records of every context.
  CUptiResult AdoptClock() {
    int64_t offset_ns = std::numeric_limits<int64_t>::max();
    for (int i = 0; i < kClockComparisons; ++i) {
      const uint64_t before_ns = driver_.now_ns();
      uint64_t cupti_ns = 0;
      const CUptiResult result = cupti_.get_timestamp(&cupti_ns);
      if (result != CUPTI_SUCCESS) return result;
      offset_ns =
          std::min(offset_ns, static_cast<int64_t>(cupti_ns - before_ns));
    }
    clock_offset_ns_ = offset_ns;
    return cupti_.register_clock(&OnTimestamp);
  }

  void Unsubscribe() {
    cupti_.unsubscribe(std::exchange(subscriber_, nullptr));
  }

  void DisableActivity() {
    for (const CUpti_ActivityKind kind : kActivityKinds) cupti_.disable(kind);
    buffers_.SetBudget(0);
  }

  void CountDropped(CUcontext context, uint32_t stream) {
    size_t dropped = 0;
    if (cupti_.get_dropped(context, stream, &dropped) == CUPTI_SUCCESS) {
      inbox_.Lose("gpu_records_dropped", static_cast<int64_t>(dropped));
    }
  }

  // Until it is finalized, CUPTI slows every launch. That is safe only at the
  // exit of a CUDA call, so we make one; and before 12.6, only without graphs.
  bool Finalize() {
    if (!drained_ ||
        (callbacks_.saw_graph() && cupti_.version < kCuptiOfCuda12Point6) ||
        cupti_.enable_callback(1, subscriber_, CUPTI_CB_DOMAIN_DRIVER_API,
                               CUPTI_DRIVER_TRACE_CBID_cuCtxGetCurrent) !=
            CUPTI_SUCCESS) {
      return false;
    }
    finalized_ = false;
    thread_is_finalizing = true;
    CUcontext context = nullptr;
    driver_.context_get_current(&context);
    thread_is_finalizing = false;
    return finalized_;
  }

  void OnApi(CUpti_CallbackDomain domain, CUpti_CallbackId id,
             const CUpti_CallbackData& data) {
    if (!InsideProfiler::Active()) {
      Unobtrusively(inbox_, [&] { callbacks_.OnCall(domain, id, data); });
    } else if (thread_is_finalizing && data.callbackSite == CUPTI_API_EXIT) {
      thread_is_finalizing = false;
      finalized_ = cupti_.finalize() == CUPTI_SUCCESS;
    }
  }

  static void OnCallback(void* /*user*/, CUpti_CallbackDomain domain,
                         CUpti_CallbackId id, const void* data) {
    CuptiBackend* const self = instance;
    if (self == nullptr) return;
    if (domain == CUPTI_CB_DOMAIN_RUNTIME_API ||
        domain == CUPTI_CB_DOMAIN_DRIVER_API) {
      self->OnApi(domain, id, *static_cast<const CUpti_CallbackData*>(data));
    } else if (domain == CUPTI_CB_DOMAIN_RESOURCE &&
               id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING) {
      self->callbacks_.OnContextDestroyed(
          static_cast<const CUpti_ResourceData*>(data)->context);
    }
  }

  static uint64_t OnTimestamp() {
    const CuptiBackend* const self = instance;
    return self != nullptr ? self->driver_.now_ns() + self->clock_offset_ns_
                           : NowNs();
  }

  static void OnBufferWanted(uint8_t** buffer, size_t* bytes,
                             size_t* max_records) {
    *buffer = nullptr;
    *max_records = 0;
    if (CuptiBackend* self = instance) {
      Unobtrusively(self->inbox_,
                    [&] { *buffer = self->buffers_.Lend(*max_records); });
    }
    *bytes = *buffer != nullptr ? ActivityBuffers::kBufferBytes : 0;
  }

  static void OnBufferDone(CUcontext context, uint32_t stream, uint8_t* buffer,
                           size_t /*bytes*/, size_t valid_bytes) {
    CuptiBackend* const self = instance;
    if (self == nullptr) return;
    Unobtrusively(self->inbox_, [&] {
      self->buffers_.TakeBack(self->cupti_,
                              {self->clock_offset_ns_, self->driver_.now_ns()},
                              buffer, valid_bytes);
      self->CountDropped(context, stream);
    });
  }

  static inline thread_local bool thread_is_finalizing = false;
  // Like the subscription itself, it survives a fork.
  static inline CUpti_SubscriberHandle subscriber_ = nullptr;

  const Cupti cupti_;
  const Driver& driver_;
  GpuInbox& inbox_;
  ActivityBuffers buffers_;
  ApiCallbacks callbacks_;
  std::atomic<uint64_t> clock_offset_ns_{0};
  uint64_t polled_loan_ = 0;
  bool busy_ = true;
  bool drained_ = false;
  bool finalized_ = false;
};

}  // namespace

bool LoadCupti(const Driver& driver, GpuInbox& inbox, CallLog& log) {
  if (CuptiBackend::instance == nullptr) {
    for (const std::string& path : Cupti::Candidates(driver)) {
      if (const std::optional<Cupti> cupti = Cupti::Open(path)) {
        CuptiBackend::instance = new CuptiBackend(*cupti, driver, inbox, log);
        break;
      }
    }
  }
  return CuptiBackend::instance != nullptr;
}

absl::StatusOr<GpuTimer*> AttachCupti(const Driver& driver, GpuInbox& inbox,
                                      CallLog& log, size_t budget_bytes) {
  if (!LoadCupti(driver, inbox, log)) {
    return absl::NotFoundError(
        "no libcupti.so of CUDA 12 or 13 was found (set CUDA_PATH or "
        "LD_LIBRARY_PATH)");
  }
  CuptiBackend* const backend = CuptiBackend::instance;
  const CUptiResult result = backend->Attach(budget_bytes);
  if (result == CUPTI_SUCCESS) return backend;
  if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) {
    return absl::UnavailableError("another tool holds CUPTI");
  }
  return absl::UnavailableError(
      absl::StrCat("CUPTI failed with ", backend->cupti().Describe(result)));
}

void AbandonCupti() { CuptiBackend::instance = nullptr; }

}  // namespace prof
