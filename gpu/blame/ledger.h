#ifndef LIBPROF_GPU_BLAME_LEDGER_H_
#define LIBPROF_GPU_BLAME_LEDGER_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "gpu/blame/coverage.h"
#include "profiler/profile.h"

namespace prof {

enum class SiteId : uint32_t {};

// Stands where a launch is unknown, or where there is no site.
inline constexpr SiteId kNoSite{};

// What the engine sums for each site. Most are metrics as they stand.
enum class Account : uint8_t {
  kCpuIdle,
  kCpuIdleCause,
  kNotStarted,  // cpu_idle_cause, under a frame "(not started)".
  kGpuTime,
  kGpuIdle,
  kGpuIdleIfLauncher,  // gpu_idle, should the thread ever launch an op.
  kOverloadPotential,
  kGpuIdleCause,
  kQueued,    // gpu_idle_cause, under a frame "(queued)".
  kUvaBytes,  // From here on, in the order of CopyDirection.
  kHToDBytes,
  kDToHBytes,
  kDToDBytes,
  kHToHBytes,
  kLast = kHToHBytes,
};

// The engine's output: sums by site, and each gap and wait with its causes. A
// site is only a key until the end, so that charging one touches no stack.
class Ledger {
 public:
  Ledger();

  // An empty stack stands for "(untraced)".
  SiteId StackSite(const Origin& origin) {
    return Find({origin.thread, origin.stack, origin.scope});
  }
  SiteId CallSite(const Origin& origin, StringId api) {
    return Find({origin.thread, origin.stack, origin.scope, kCall, api});
  }
  SiteId OpSite(const GpuOp& op);
  SiteId LaunchOf(SiteId op) const { return rows_[Index(op)].launch; }
  StringId OpName(SiteId op) const { return rows_[Index(op)].key.op; }
  ThreadId ThreadOf(SiteId site) const { return rows_[Index(site)].key.thread; }
  size_t site_count() const { return rows_.size(); }

  // From now on, new sites have this stack in place of their own.
  void PoolNewSites(StackId pooled) { pooled_ = pooled; }

  void Charge(SiteId site, Account account, int64_t value) {
    int64_t& sum = rows_[Index(site)].sums[Index(account)];
    sum = SaturatingAdd(sum, value);
  }
  // Also makes it a cause of the gap or wait that ends next.
  void Blame(SiteId site, Account account, int64_t ns) {
    Charge(site, account, ns);
    if (keeps_details_ && ns > 0) AddShare(site, account, ns);
  }
  void EndGap(DeviceId device, const Interval& gap);
  void EndWait(SiteId site, const Interval& wait);
  void set_keeps_details(bool keeps) { keeps_details_ = keeps; }

  size_t TableBytes() const;
  size_t DetailBytes() const;

  // Adds the costs, gaps, waits and causes to a profile with the same tables.
  void WriteTo(Profile& profile,
               absl::FunctionRef<bool(ThreadId, Account)> counts) const;

 private:
  enum Kind : uint32_t { kStack, kCall, kOp };

  struct Key {
    ThreadId thread{};
    StackId stack{};
    StackId scope{};
    Kind kind = kStack;
    StringId api{};
    StringId op{};

    bool operator==(const Key& other) const {
      return std::memcmp(this, &other, sizeof(Key)) == 0;
    }
    template <typename Hash>
    friend Hash AbslHashValue(Hash hash, const Key& key) {
      uint64_t words[3];
      static_assert(sizeof(words) == sizeof(Key));
      std::memcpy(words, &key, sizeof(words));
      return Hash::combine(std::move(hash), words[0], words[1], words[2]);
    }
  };

  struct Row {
    Key key;
    SiteId launch = kNoSite;
    uint32_t last_share = 0;  // In shares_, to join those of one gap or wait.
    std::array<int64_t, Index(Account::kLast) + 1> sums = {};
  };

  struct Share {
    SiteId site;
    Account account;
    int64_t ns;
  };

  SiteId Find(const Key& key) {
    const auto found = ids_.find(key);
    return found != ids_.end() ? found->second : Insert(key);
  }
  SiteId Insert(Key key);
  void AddShare(SiteId site, Account account, int64_t ns);
  static StackId StackOf(const Key& key, Account account, StackTable& stacks);

  absl::flat_hash_map<Key, SiteId> ids_;
  std::vector<Row> rows_;
  StackId pooled_ = kEmptyStack;
  int64_t pooled_count_ = 0;
  bool keeps_details_ = true;
  std::vector<Share> shares_;
  uint32_t first_open_share_ = 0;
  std::vector<Gap> gaps_;
  std::vector<std::pair<SiteId, Wait>> waits_;
};

}  // namespace prof

#endif  // LIBPROF_GPU_BLAME_LEDGER_H_
