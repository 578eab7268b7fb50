#include "gpu/gpu_source.h"

#include <atomic>
#include <utility>

#include "gpu/calls/correlator.h"
#include "gpu/cuda_attachment.h"
#include "profiler/clock.h"
#include "profiler/hooks/hooks.h"

namespace prof {
namespace {

// A program can have tens of thousands of ops in flight, so the GPU takes the
// shares of several sources: half for the back end, half for joining its
// records.
constexpr size_t kGpuBudgetShares = 4;

class GpuSource final : public Source {
 public:
  explicit GpuSource(const Settings& settings)
      : choice_(settings.gpu),
        half_budget_bytes_(settings.SourceBudgetBytes() * kGpuBudgetShares / 2),
        cuda_(CudaAttachment::Get()),
        correlator_(half_budget_bytes_, [this](int32_t ordinal) {
          return cuda_.devices().Find(ordinal);
        }) {}

  absl::Status Start() override {
    cuda_.Start(choice_, half_budget_bytes_);
    auto watch = ModuleWatch::Start([&cuda = cuda_] { cuda.CatchUp(); });
    if (!watch.ok()) {
      cuda_.Stop();
      return watch.status();
    }
    watch_ = *std::move(watch);
    cuda_.CatchUp();
    return absl::OkStatus();
  }

  void Stop() override {
    watch_.reset();
    cuda_.Stop();
    stopped_ = true;
  }

  void Settle() override {
    cuda_.Settle();
    settled_ = true;
  }

  void Decode(pid_t tid, absl::Span<const uint64_t> words,
              Batch& batch) override {
    correlator_.AddCall(tid, words, batch);
  }

  void Collect(Batch& batch, bool flush) override {
    cuda_.RetryCatchUp();
    // Read first: what was settled by then is in the inbox.
    const bool finish = flush && stopped_;
    const bool release = flush && settled_.exchange(false);
    GpuDelivery delivery = cuda_.inbox().Take();
    for (const auto& [reason, count] : delivery.losses) {
      batch.Lose(reason, count);
    }
    for (const std::string& note : delivery.notes) batch.AddNote(note);
    for (const auto& [key, value] : delivery.properties) {
      batch.SetProperty(key, value);
    }
    const int64_t now_ns = NowNs();
    correlator_.AddOps(std::move(delivery.ops), delivery.stalls, now_ns, batch);
    if (finish) {
      correlator_.Finish(batch);
    } else if (release) {
      correlator_.Release(batch);
    } else if (flush) {
      correlator_.Expire(now_ns, batch);
    }
  }

 private:
  const GpuBackend choice_;
  const size_t half_budget_bytes_;
  CudaAttachment& cuda_;
  Correlator correlator_;
  std::unique_ptr<ModuleWatch> watch_;
  std::atomic<bool> settled_{false};
  std::atomic<bool> stopped_{false};
};

}  // namespace

std::unique_ptr<Source> MakeGpuSource(const Settings& settings) {
  return std::make_unique<GpuSource>(settings);
}

void OnCudaDriverInitialized() { CudaAttachment::OnDriverInitialized(); }

}  // namespace prof
