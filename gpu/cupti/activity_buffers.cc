#include "gpu/cupti/activity_buffers.h"

#include <algorithm>
#include <utility>

#include "profiler/clock.h"

namespace prof {
namespace {

// Later versions of each record keep these fields where they are, and add their
// own at the end. So the oldest that CUDA 12 writes reads them all.
using KernelRecord = CUpti_ActivityKernel9;
using CopyRecord = CUpti_ActivityMemcpy5;
using PeerCopyRecord = CUpti_ActivityMemcpyPtoP4;
using SetRecord = CUpti_ActivityMemset4;
using OverheadRecord = CUpti_ActivityOverhead2;

// NOLINTBEGIN(bugprone-macro-parentheses)
#define LIBPROF_SAME_PLACE(Old, New, field) \
  static_assert(offsetof(Old, field) == offsetof(New, field))
// NOLINTEND(bugprone-macro-parentheses)
#if CUDA_VERSION >= 13000
LIBPROF_SAME_PLACE(KernelRecord, CUpti_ActivityKernel10, start);
LIBPROF_SAME_PLACE(KernelRecord, CUpti_ActivityKernel10, blockZ);
LIBPROF_SAME_PLACE(KernelRecord, CUpti_ActivityKernel10, correlationId);
LIBPROF_SAME_PLACE(KernelRecord, CUpti_ActivityKernel10, name);
#endif
#if CUDA_VERSION >= 13020
LIBPROF_SAME_PLACE(KernelRecord, CUpti_ActivityKernel11, start);
LIBPROF_SAME_PLACE(KernelRecord, CUpti_ActivityKernel11, blockZ);
LIBPROF_SAME_PLACE(KernelRecord, CUpti_ActivityKernel11, correlationId);
LIBPROF_SAME_PLACE(KernelRecord, CUpti_ActivityKernel11, name);
#endif
#if CUDA_VERSION >= 12080
LIBPROF_SAME_PLACE(CopyRecord, CUpti_ActivityMemcpy6, bytes);
LIBPROF_SAME_PLACE(CopyRecord, CUpti_ActivityMemcpy6, correlationId);
LIBPROF_SAME_PLACE(OverheadRecord, CUpti_ActivityOverhead3, correlationId);
#endif
#undef LIBPROF_SAME_PLACE

// CUPTI_ACTIVITY_OVERHEAD_COMMAND_BUFFER_FULL, which early headers lack.
constexpr uint32_t kCommandBufferFull = 6 << 16;
// CUPTI fills a buffer or two for each thread between flushes.
constexpr size_t kSpareBuffers = 8;
// On a GPU that never runs dry, a buffer comes back only once it is full, which
// takes long kernels many seconds. So the first few loans are for few records,
// each for twice as many as the last.
constexpr size_t kFirstLoanRecords = 8;
constexpr size_t kShortLoans = 5;
// Interpolation is off by microseconds. A stamp this far ahead is on some other
// clock, such as one that another tool has registered since.
constexpr int64_t kMostAheadNs = 10 * kNsPerSecond;

CopyDirection DirectionOfCopyKind(uint8_t kind) {
  switch (kind) {
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOA:
      return CopyDirection::kHostToDevice;
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOH:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOH:
      return CopyDirection::kDeviceToHost;
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOA:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOA:
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_PTOP:
      return CopyDirection::kDeviceToDevice;
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOH:
      return CopyDirection::kHostToHost;
    default:
      return CopyDirection::kUnknown;
  }
}

class RecordParser {
 public:
  RecordParser(uint32_t version, ActivityClock clock, GpuInbox& inbox)
      : version_(version), clock_(clock), inbox_(inbox) {}

  void Parse(const CUpti_Activity& record) {
    switch (record.kind) {
      case CUPTI_ACTIVITY_KIND_KERNEL:
      case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        return ParseKernel(reinterpret_cast<const KernelRecord&>(record));
      case CUPTI_ACTIVITY_KIND_MEMCPY:
        return ParseCopy(reinterpret_cast<const CopyRecord&>(record));
      case CUPTI_ACTIVITY_KIND_MEMCPY2:
        return ParseCopy(reinterpret_cast<const PeerCopyRecord&>(record));
      case CUPTI_ACTIVITY_KIND_MEMSET:
        return ParseSet(reinterpret_cast<const SetRecord&>(record));
      case CUPTI_ACTIVITY_KIND_OVERHEAD:
        return ParseOverhead(reinterpret_cast<const OverheadRecord&>(record));
      default:
        return;
    }
  }

  void Deliver() {
    inbox_.Add(std::move(ops_), stalls_);
    inbox_.Lose("gpu_ops_untimed", untimed_);
  }

 private:
  // False too if the record was cut short by a forced flush.
  template <typename Record>
  bool IsTimed(const Record& record) const {
    const int64_t start_ns = clock_.HostNs(record.start);
    const int64_t end_ns = clock_.HostNs(record.end);
    return record.start != 0 && record.end != 0 && start_ns >= 0 &&
           end_ns >= start_ns && end_ns - kMostAheadNs <= clock_.now_ns;
  }

  // Null if the op has no times.
  template <typename Record>
  RawOp* AddOp(const Record& record, OpKind kind) {
    if (!IsTimed(record)) {
      ++untimed_;
      return nullptr;
    }
    RawOp& op = ops_.emplace_back();
    op.key = record.correlationId;
    op.start_ns = clock_.HostNs(record.start);
    op.end_ns = clock_.HostNs(record.end);
    op.where = {static_cast<int32_t>(record.deviceId), record.contextId,
                record.streamId};
    op.kind = kind;
    return &op;
  }

  void ParseKernel(const KernelRecord& record) {
    RawOp* const op = AddOp(record, OpKind::kKernel);
    if (op == nullptr) return;
    if (record.name != last_symbol_) {
      last_symbol_ = record.name;
      last_name_ = record.name ? inbox_.KernelName(record.name) : nullptr;
    }
    op->name = last_name_;
    op->grid[0] = record.gridX;
    op->grid[1] = record.gridY;
    op->grid[2] = record.gridZ;
    op->block[0] = record.blockX;
    op->block[1] = record.blockY;
    op->block[2] = record.blockZ;
  }

  template <typename Record>
  void ParseCopy(const Record& record) {
    RawOp* const op = AddOp(record, OpKind::kCopy);
    if (op == nullptr) return;
    op->bytes = record.bytes;
    op->direction = DirectionOfCopyKind(record.copyKind);
    op->pageable = record.srcKind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE ||
                   record.dstKind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
  }

  void ParseSet(const SetRecord& record) {
    if (RawOp* op = AddOp(record, OpKind::kSet)) op->bytes = record.bytes;
  }

  void ParseOverhead(const OverheadRecord& record) {
    if (static_cast<uint32_t>(record.overheadKind) != kCommandBufferFull ||
        !IsTimed(record) || record.end == record.start) {
      return;
    }
    stalls_.push_back(
        {version_ >= kCuptiOfCuda12Point3 ? record.correlationId : 0,
         record.objectId.pt.threadId, clock_.HostNs(record.start),
         clock_.HostNs(record.end)});
  }

  const uint32_t version_;
  const ActivityClock clock_;
  GpuInbox& inbox_;
  std::vector<RawOp> ops_;
  std::vector<RawStall> stalls_;
  int64_t untimed_ = 0;
  const char* last_symbol_ = nullptr;
  std::shared_ptr<const std::string> last_name_;
};

}  // namespace

void ActivityBuffers::SetBudget(size_t budget_bytes) {
  const std::lock_guard lock(mutex_);
  max_buffers_ = (budget_bytes + kBufferBytes - 1) / kBufferBytes;
  spare_.clear();
}

uint8_t* ActivityBuffers::Lend(size_t& max_records) {
  const std::lock_guard lock(mutex_);
  if (loans_.size() >= max_buffers_) return nullptr;
  // A small budget has no buffers to leave half empty.
  if (loans_.size() < std::min(kShortLoans, max_buffers_ / 4)) {
    max_records = kFirstLoanRecords << loans_.size();
  }
  Memory memory;
  if (spare_.empty()) {
    memory.reset(new uint64_t[kBufferBytes / sizeof(uint64_t)]);
  } else {
    memory = std::move(spare_.back());
    spare_.pop_back();
  }
  memory[0] = 0;  // No record has the kind 0: see HoldsRecordsUpTo.
  auto* const buffer = reinterpret_cast<uint8_t*>(memory.get());
  loans_[buffer] = {std::move(memory), ++last_loan_};
  return buffer;
}

void ActivityBuffers::TakeBack(const Cupti& cupti, ActivityClock clock,
                               uint8_t* buffer, size_t valid_bytes) {
  RecordParser parser(cupti.version, clock, inbox_);
  CUpti_Activity* record = nullptr;
  CUptiResult result = CUPTI_ERROR_MAX_LIMIT_REACHED;
  while (buffer != nullptr && valid_bytes != 0 &&
         (result = cupti.get_next_record(buffer, valid_bytes, &record)) ==
             CUPTI_SUCCESS) {
    parser.Parse(*record);
  }
  parser.Deliver();
  if (result != CUPTI_ERROR_MAX_LIMIT_REACHED) {
    inbox_.Lose("gpu_unreadable_buffers");
  }
  const std::lock_guard lock(mutex_);
  const auto loan = loans_.find(buffer);
  if (loan == loans_.end()) return;  // Lent by a tool that came before us.
  if (spare_.size() < std::min(kSpareBuffers, max_buffers_)) {
    spare_.push_back(std::move(loan->second.memory));
  }
  loans_.erase(loan);
}

uint64_t ActivityBuffers::LastLoan() {
  const std::lock_guard lock(mutex_);
  return last_loan_;
}

bool ActivityBuffers::HoldsRecordsUpTo(uint64_t loan) {
  const std::lock_guard lock(mutex_);
  return std::any_of(loans_.begin(), loans_.end(), [&](const auto& entry) {
    const Loan& held = entry.second;
    return held.number <= loan &&
           __atomic_load_n(held.memory.get(), __ATOMIC_RELAXED) != 0;
  });
}

}  // namespace prof
