#include "gpu/calls/correlator.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <limits>
#include <utility>

#include "gpu/calls/call_log.h"
#include "profiler/clock.h"

namespace prof {
namespace {

// A waiting launch, with its share of the maps and of the other queues.
constexpr size_t kBytesPerLaunch = 400;
// A call is written only when it returns, so its op or stall can come first.
constexpr int64_t kOrphanPatienceNs = 2 * kNsPerSecond;
// CUPTI holds a finished op until the rest of its buffer has finished.
constexpr int64_t kLaunchPatienceNs = 10 * kNsPerSecond;
// A launch takes a few microseconds unless something held it.
constexpr int64_t kSlowCallNs = 20'000;
// With the half second between chunks, a crash loses less than a second.
constexpr int64_t kBriefPatienceNs = 250 * kNsPerMs;
// A stall lasts about as long as an op, and its record may wait in CUPTI's
// buffer for this many ops.
constexpr int64_t kOpsInABuffer = 400;

// CUPTI's ids have 32 bits and start again with each attachment.
std::atomic<uint64_t> last_correlation{0};

// How long a launch is held for the record of a stall.
int64_t StallPatienceNs(const RawCall& call) {
  const int64_t length_ns = call.end_ns - call.start_ns;
  return std::clamp(std::min(length_ns, kOrphanPatienceNs) * kOpsInABuffer,
                    kBriefPatienceNs, kOrphanPatienceNs);
}

bool MayHaveStalled(const RawCall& call) {
  return call.cupti_thread != 0 && call.end_ns - call.start_ns >= kSlowCallNs;
}

// How long a launch is held for its first op. That is brief if the op can't
// change what kind of call it was.
int64_t OpPatienceNs(const RawCall& call) {
  return call.surely_launched && call.api->role != ApiRole::kCopy &&
                 !MayHaveStalled(call)
             ? kBriefPatienceNs
             : kLaunchPatienceNs;
}

template <typename Queue, typename Predicate>
void EraseIf(Queue& queue, Predicate erase) {
  queue.erase(std::remove_if(queue.begin(), queue.end(), erase), queue.end());
}

}  // namespace

Correlator::Correlator(size_t budget_bytes, GpuRowWriter::Identify identify)
    : capacity_(std::max<size_t>(budget_bytes * 3 / 4 / kBytesPerLaunch, 64)),
      sites_(budget_bytes / 4),
      rows_(std::move(identify)) {}

void Correlator::AddCall(pid_t tid, absl::Span<const uint64_t> words,
                         Batch& batch) {
  HeldCall call;
  std::memcpy(static_cast<void*>(&call.raw), words.data(), sizeof call.raw);
  call.site = sites_.Find(words.subspan(kRawCallWords));
  if (!call.site) batch.Lose("gpu_call_stacks");
  call.scope = batch.ScopeAt(tid, call.raw.start_ns);
  call.fiber = batch.OriginAt(tid, call.raw.start_ns, kEmptyStack).fiber;
  call.correlation = ++last_correlation;
  call.tid = tid;
  if (!call.raw.may_launch) {
    rows_.WriteCall(call, batch);
    return;
  }
  const Held held = std::make_shared<HeldCall>(std::move(call));
  by_key_[held->raw.key] = held;
  if (held->raw.inner_key != 0) by_key_[held->raw.inner_key] = held;
  waiting_.push_back(held);
  if (waiting_.size() > capacity_) EvictWaiting(batch);
}

void Correlator::EvictWaiting(Batch& batch) {
  EraseIf(waiting_, [](const Held& call) { return call->has_op; });
  while (waiting_.size() > capacity_ - capacity_ / 8) DropOldestWaiting(batch);
}

void Correlator::DropOldestWaiting(Batch& batch) {
  const Held call = std::move(waiting_.front());
  waiting_.pop_front();
  Write(*call, batch);
  Forget(call);
  // A copy may have no bytes, and a graph no ops.
  if (!call->has_op && call->raw.surely_launched &&
      call->raw.api->role == ApiRole::kKernel) {
    batch.Lose("gpu_launches_without_op");
  }
}

void Correlator::Write(HeldCall& call, Batch& batch) {
  if (!std::exchange(call.written, true)) rows_.WriteCall(call, batch);
}

void Correlator::Forget(const Held& call) {
  for (const uint64_t key : {call->raw.key, call->raw.inner_key}) {
    const auto found = key == 0 ? by_key_.end() : by_key_.find(key);
    if (found != by_key_.end() && found->second == call) by_key_.erase(found);
  }
}

bool Correlator::Join(const RawOp& op, int64_t now_ns, Batch& batch) {
  const auto found = by_key_.find(op.key);
  if (found == by_key_.end()) return false;
  const Held call = found->second;
  rows_.WriteOp(op, call.get(), batch);
  if (std::exchange(call->has_op, true)) return true;

  const ApiRole role = call->raw.api->role;
  call->raw.target = op.where;
  call->holding_copy = role == ApiRole::kCopy && op.kind == OpKind::kCopy &&
                       op.direction != CopyDirection::kDeviceToDevice &&
                       (call->raw.blocking || op.pageable);
  if (MayHaveStalled(call->raw)) {
    slow_.push_back({call, now_ns});
    if (slow_.size() > capacity_ / 4) {
      Write(*slow_.front().call, batch);
      slow_.pop_front();
    }
  } else {
    Write(*call, batch);
  }
  auto& answered = role == ApiRole::kGraph ? answered_graphs_ : answered_;
  answered.push_back(call);
  if (answered.size() > capacity_ / 8) {
    Forget(answered.front());
    answered.pop_front();
  }
  return true;
}

bool Correlator::Join(const RawStall& stall, bool among_waiting) {
  const auto holds = [&](const HeldCall& call) {
    return !call.written && call.raw.start_ns < stall.end_ns &&
           stall.start_ns < call.raw.end_ns;
  };
  HeldCall* call = nullptr;
  const auto found = by_key_.find(stall.key);
  if (found != by_key_.end() && holds(*found->second)) {
    call = found->second.get();
  }
  for (auto slow = slow_.rbegin(); !call && slow != slow_.rend(); ++slow) {
    if (slow->call->raw.cupti_thread == stall.cupti_thread &&
        holds(*slow->call)) {
      call = slow->call.get();
    }
  }
  for (size_t i = 0; among_waiting && !call && i < waiting_.size(); ++i) {
    if (waiting_[i]->raw.cupti_thread == stall.cupti_thread &&
        holds(*waiting_[i])) {
      call = waiting_[i].get();
    }
  }
  if (call == nullptr) return false;
  const int64_t start_ns = std::max(stall.start_ns, call->raw.start_ns);
  if (call->stall_end_ns == 0 || start_ns < call->stall_start_ns) {
    call->stall_start_ns = start_ns;
  }
  call->stall_end_ns =
      std::max(call->stall_end_ns, std::min(stall.end_ns, call->raw.end_ns));
  return true;
}

void Correlator::GiveUp(const RawOp& op, Batch& batch) {
  rows_.WriteOp(op, nullptr, batch);
  batch.Lose("gpu_ops_without_launch");
}

void Correlator::AddOps(std::vector<RawOp> ops,
                        const std::vector<RawStall>& stalls, int64_t now_ns,
                        Batch& batch) {
  for (const RawStall& stall : stalls) {
    if (Join(stall, /*among_waiting=*/false)) continue;
    if (orphan_stalls_.size() < capacity_ / 4) {
      orphan_stalls_.push_back({stall, now_ns});
    } else {
      batch.Lose("gpu_queue_stalls");
    }
  }
  for (RawOp& op : early_ops_) {
    if (Join(op, now_ns, batch)) continue;
    orphan_ops_.push_back({std::move(op), now_ns});
    if (orphan_ops_.size() > capacity_ / 2) {
      const RawOp& oldest = orphan_ops_.front().record;
      if (!Join(oldest, now_ns, batch)) GiveUp(oldest, batch);
      orphan_ops_.pop_front();
    }
  }
  EraseIf(ops, [&](const RawOp& op) { return Join(op, now_ns, batch); });
  early_ops_ = std::move(ops);
  while (!waiting_.empty() && waiting_.front()->has_op) waiting_.pop_front();
}

void Correlator::Expire(int64_t now_ns, Batch& batch) {
  const int64_t orphan_ns = now_ns - kOrphanPatienceNs;
  const int64_t launch_ns = now_ns - kLaunchPatienceNs;
  EraseIf(orphan_ops_, [&](const Orphan<RawOp>& op) {
    if (Join(op.record, op.since_ns, batch)) return true;
    if (op.since_ns < orphan_ns) GiveUp(op.record, batch);
    return op.since_ns < orphan_ns;
  });
  EraseIf(orphan_stalls_, [&](const Orphan<RawStall>& stall) {
    if (Join(stall.record, stall.since_ns < orphan_ns)) return true;
    if (stall.since_ns < launch_ns) batch.Lose("gpu_queue_stalls");
    return stall.since_ns < launch_ns;
  });
  EraseIf(slow_, [&](const SlowCall& slow) {
    if (slow.since_ns < now_ns - StallPatienceNs(slow.call->raw)) {
      Write(*slow.call, batch);
    }
    return slow.call->written;
  });
  for (const Held& call : waiting_) {
    if (!call->has_op && call->raw.end_ns < now_ns - OpPatienceNs(call->raw)) {
      Write(*call, batch);
    }
  }
}

void Correlator::Release(Batch& batch) {
  AddOps({}, {}, 0, batch);
  Expire(std::numeric_limits<int64_t>::max(), batch);
}

void Correlator::Finish(Batch& batch) {
  Release(batch);
  while (!waiting_.empty()) DropOldestWaiting(batch);
}

}  // namespace prof
