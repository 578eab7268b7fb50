#include "sampling/python/sample_queue.h"

#include <algorithm>
#include <cstring>

namespace prof {

bool GilSampleQueue::Push(pid_t tid, const GilReport& report,
                          absl::Span<const uint64_t> stack) {
  if (stack.size() > kMaxStackWords) return false;
  for (size_t i = 0; i < kEntries; ++i) {
    State state = states_[i].load(std::memory_order_relaxed);
    if (state != kFree ||
        !states_[i].compare_exchange_strong(state, kFilling)) {
      continue;
    }
    Entry& entry = entries_[i];
    entry.tid = tid;
    entry.size = stack.size();
    std::memcpy(entry.report, &report, sizeof(report));
    std::copy(stack.begin(), stack.end(), entry.stack);
    states_[i].store(kFull, std::memory_order_release);
    return true;
  }
  return false;
}

void GilSampleQueue::Drain(std::vector<GilEvent>& events) {
  for (size_t i = 0; i < kEntries; ++i) {
    if (states_[i].load(std::memory_order_acquire) != kFull) continue;
    const Entry& entry = entries_[i];
    GilEvent& event = events.emplace_back();
    event.tid = entry.tid;
    std::memcpy(&event.report, entry.report, sizeof(event.report));
    event.stack.assign(entry.stack, entry.stack + entry.size);
    states_[i].store(kFree, std::memory_order_release);
  }
}

}  // namespace prof
