#ifndef LIBPROF_GPU_CALLS_CORRELATOR_H_
#define LIBPROF_GPU_CALLS_CORRELATOR_H_

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <unordered_map>
#include <vector>

#include "absl/types/span.h"
#include "gpu/calls/call_sites.h"
#include "gpu/calls/raw_records.h"
#include "gpu/calls/row_writer.h"
#include "profiler/record/batch.h"

namespace prof {

// Joins calls with their ops and stalls, which arrive in any order and may
// never arrive, in bounded memory. A launch is written once its first op has
// said what kind of call it was. For the collector's thread.
class Correlator {
 public:
  Correlator(size_t budget_bytes, GpuRowWriter::Identify identify);

  // `words` are a record of CallLog::Write.
  void AddCall(pid_t tid, absl::Span<const uint64_t> words, Batch& batch);
  // Once after each drain of the rings, even with nothing to add.
  void AddOps(std::vector<RawOp> ops, const std::vector<RawStall>& stalls,
              int64_t now_ns, Batch& batch);

  // Writes what has waited too long for its other half.
  void Expire(int64_t now_ns, Batch& batch);
  // Writes everything that is held. Later ops still find their launches.
  void Release(Batch& batch);
  // The same when no more will come. Counts the kernels that never did.
  void Finish(Batch& batch);

 private:
  using Held = std::shared_ptr<HeldCall>;
  template <typename Record>
  struct Orphan {
    Record record;
    int64_t since_ns;
  };
  struct SlowCall {
    Held call;
    int64_t since_ns;
  };

  bool Join(const RawOp& op, int64_t now_ns, Batch& batch);
  // Looking among the launches that still have no op is slow.
  bool Join(const RawStall& stall, bool among_waiting);
  void Write(HeldCall& call, Batch& batch);
  void Forget(const Held& call);
  void DropOldestWaiting(Batch& batch);
  void EvictWaiting(Batch& batch);
  void GiveUp(const RawOp& op, Batch& batch);

  const size_t capacity_;
  CallSites sites_;
  GpuRowWriter rows_;
  std::unordered_map<uint64_t, Held> by_key_;
  std::deque<Held> waiting_;  // For a first op; some have one by now.
  // For further ops. Graphs are apart, so that kernels don't push them out.
  std::deque<Held> answered_;
  std::deque<Held> answered_graphs_;
  std::deque<SlowCall> slow_;     // Answered, and waiting for a stall.
  std::vector<RawOp> early_ops_;  // Whose calls may be in the next drain.
  std::deque<Orphan<RawOp>> orphan_ops_;
  std::deque<Orphan<RawStall>> orphan_stalls_;
};

}  // namespace prof

#endif  // LIBPROF_GPU_CALLS_CORRELATOR_H_
