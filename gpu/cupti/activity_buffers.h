#ifndef LIBPROF_GPU_CUPTI_ACTIVITY_BUFFERS_H_
#define LIBPROF_GPU_CUPTI_ACTIVITY_BUFFERS_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "gpu/calls/inbox.h"
#include "gpu/cupti/cupti_library.h"

namespace prof {

// Places CUPTI's time stamps on the host's clock.
struct ActivityClock {
  uint64_t offset_ns = 0;  // CUPTI's clock less the host's, modulo 2^64.
  int64_t now_ns = 0;

  int64_t HostNs(uint64_t stamp) const {
    return static_cast<int64_t>(stamp - offset_ns);
  }
};

// Lends CUPTI its activity buffers, and turns those that come back into ops in
// the inbox. For any thread.
class ActivityBuffers {
 public:
  // Small, because a buffer comes back only when all of its ops have finished.
  static constexpr size_t kBufferBytes = size_t{64} << 10;

  explicit ActivityBuffers(GpuInbox& inbox) : inbox_(inbox) {}

  // With a budget of 0 nothing more is lent.
  void SetBudget(size_t budget_bytes);

  // Null if the budget is spent. CUPTI then drops records, and counts them.
  // `max_records` is left alone if the buffer may be filled.
  uint8_t* Lend(size_t& max_records);
  void TakeBack(const Cupti& cupti, ActivityClock clock, uint8_t* buffer,
                size_t valid_bytes);

  // Loans are numbered from 1.
  uint64_t LastLoan();
  // Whether CUPTI still has records in a buffer lent no later than `loan`.
  bool HoldsRecordsUpTo(uint64_t loan);

 private:
  using Memory = std::unique_ptr<uint64_t[]>;  // Records are 8-byte aligned.
  struct Loan {
    Memory memory;
    uint64_t number = 0;
  };

  GpuInbox& inbox_;
  std::mutex mutex_;
  std::map<const void*, Loan> loans_;
  std::vector<Memory> spare_;
  size_t max_buffers_ = 0;
  uint64_t last_loan_ = 0;
};

}  // namespace prof

#endif  // LIBPROF_GPU_CUPTI_ACTIVITY_BUFFERS_H_
