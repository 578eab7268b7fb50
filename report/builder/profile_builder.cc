#include "report/builder/profile_builder.h"

#include <algorithm>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "report/builder/finish.h"
#include "report/builder/part_translator.h"
#include "report/builder/tally.h"

namespace prof {
namespace {

template <typename Record>
int64_t EndOf(const Record& record) {
  return std::max(record.start_ns, record.end_ns);
}
int64_t EndOf(const Measure& measure) { return measure.start_ns; }
int64_t EndOf(const Counter& counter) { return counter.start_ns; }

// Records whose windows may not all have arrived.
template <typename Record>
class Held {
 public:
  void Add(const Record& record) { records_.push_back(record); }

  // Counts those that end before the watermark, in order of their starts.
  void Release(int64_t watermark_ns, Tally& tally) {
    // Waiting for their number to double keeps a lagging watermark cheap.
    if (records_.size() < 2 * left_ && watermark_ns != INT64_MAX) return;
    const auto by_start = [](const Record& a, const Record& b) {
      return a.start_ns < b.start_ns;
    };
    if (!std::is_sorted(records_.begin(), records_.end(), by_start)) {
      std::stable_sort(records_.begin(), records_.end(), by_start);
    }
    left_ = 0;
    for (const Record& record : records_) {
      if (EndOf(record) < watermark_ns || watermark_ns == INT64_MAX) {
        tally.Count(record);
      } else {
        records_[left_++] = record;
      }
    }
    records_.resize(left_);
  }

  size_t MemoryBytes() const { return records_.capacity() * sizeof(Record); }

 private:
  std::vector<Record> records_;
  size_t left_ = 0;
};

}  // namespace

class ProfileBuilder::State {
 public:
  explicit State(const BuildOptions& options)
      : options_(options), tally_(options.max_timeline_bytes) {}

  void Add(const Timeline& part, int64_t watermark_ns) {
    Timeline& whole = tally_.timeline();
    PartTranslator translate(part, whole, frozen_ ? &*frozen_ : nullptr);
    translate.CopyDescription();
    for (const Window& window : part.windows) {
      tally_.windows().Add(translate(window));
    }
    Hold(part.samples, translate);
    Hold(part.measures, translate);
    if (tally_.keeps_all()) {
      Hold(part.markers, translate);
      Hold(part.counters, translate);
      Hold(part.calls, translate);
      Hold(part.ops, translate);
    } else {
      HoldForSummaries(part.markers, translate);
    }
    if (!frozen_) AddSymbols(part, translate);
    whole.Lose("stacks_pooled", translate.pooled());
    Advance(watermark_ns);
    if (!frozen_ && tally_.TableBytes() > options_.max_table_bytes) {
      frozen_.emplace(whole);
      tally_.StopGrowing();
    }
  }

  Profile Finish() && {
    Advance(INT64_MAX);
    return FinishProfile(std::move(tally_).Finish());
  }

  size_t MemoryBytes() const {
    return std::apply(
        [&](const auto&... held) {
          return (tally_.MemoryBytes() + ... + held.MemoryBytes());
        },
        held_);
  }

 private:
  template <typename Record>
  void Hold(const std::vector<Record>& records, PartTranslator& translate) {
    for (const Record& record : records) {
      std::get<Held<Record>>(held_).Add(translate(record));
    }
  }

  // Leaves their texts and stacks out of the tables.
  void HoldForSummaries(const std::vector<Marker>& markers,
                        PartTranslator& translate) {
    for (const Marker& marker : markers) {
      Marker bare = {marker.start_ns, marker.end_ns,
                     Origin{translate(marker.origin.thread)},
                     translate(marker.name)};
      bare.kind = marker.kind;
      std::get<Held<Marker>>(held_).Add(bare);
    }
  }

  // Each chunk of a recording repeats the symbols of its frames.
  void AddSymbols(const Timeline& part, PartTranslator& translate) {
    for (const Symbol& symbol : part.symbols) {
      const StackId frames = translate(symbol.frames);
      if (!symbols_.insert(frames).second) continue;
      tally_.timeline().symbols.push_back({frames});
    }
  }

  void Advance(int64_t watermark_ns) {
    watermark_ns_ = std::max(watermark_ns_, watermark_ns);
    if (!started_) {
      // The cut is measured from the first window, so that must be known.
      const int64_t start_ns = tally_.windows().first_start_ns();
      if (watermark_ns_ < start_ns) return;
      tally_.windows().Restrict(
          options_.from_ns > 0 ? SaturatingAdd(start_ns, options_.from_ns)
                               : INT64_MIN,
          options_.to_ns < INT64_MAX ? SaturatingAdd(start_ns, options_.to_ns)
                                     : INT64_MAX);
      started_ = true;
    }
    std::apply(
        [&](auto&... held) { (held.Release(watermark_ns_, tally_), ...); },
        held_);
  }

  BuildOptions options_;
  Tally tally_;
  std::tuple<Held<Sample>, Held<Marker>, Held<Measure>, Held<Counter>,
             Held<GpuCall>, Held<GpuOp>>
      held_;
  absl::flat_hash_set<StackId> symbols_;
  std::optional<FrozenTables> frozen_;
  int64_t watermark_ns_ = INT64_MIN;
  bool started_ = false;
};

ProfileBuilder::ProfileBuilder(const BuildOptions& options)
    : state_(std::make_unique<State>(options)) {}
ProfileBuilder::ProfileBuilder(const ProfileBuilder& other)
    : state_(std::make_unique<State>(*other.state_)) {}
ProfileBuilder::ProfileBuilder(ProfileBuilder&& other) noexcept = default;
ProfileBuilder::~ProfileBuilder() = default;

ProfileBuilder& ProfileBuilder::operator=(ProfileBuilder other) noexcept {
  state_.swap(other.state_);
  return *this;
}

void ProfileBuilder::Add(const Timeline& part, int64_t watermark_ns) {
  state_->Add(part, watermark_ns);
}

Profile ProfileBuilder::Finish() && { return std::move(*state_).Finish(); }

size_t ProfileBuilder::MemoryBytes() const { return state_->MemoryBytes(); }

}  // namespace prof
