#ifndef LIBPROF_SAMPLING_EVENT_QUEUE_H_
#define LIBPROF_SAMPLING_EVENT_QUEUE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "sampling/thread_event.h"

namespace prof {

// Carries events from any thread or signal handler to one reader, in order.
class EventQueue {
 public:
  using Payload = absl::Span<const uint64_t>;

  // Uses at most `bytes`.
  explicit EventQueue(size_t bytes);

  // Signal-safe. False if there is no room. At most kMaxStackWords of payload.
  bool Push(const ThreadEvent& event, Payload payload = {});
  bool PushName(pid_t tid, std::string_view name);
  static std::string_view NameIn(Payload payload);

  // Stops before an event that is still being written.
  void Drain(absl::FunctionRef<void(const ThreadEvent&, Payload)> visit);

 private:
  void CopyIn(uint64_t position, const void* from, size_t words);
  void MoveOut(uint64_t position, void* to, size_t words);

  // A ring. Each record starts with its length, which is 0 until it is whole.
  size_t capacity_;
  std::unique_ptr<uint64_t[]> words_;
  std::atomic<uint64_t> reserved_{0};
  std::atomic<uint64_t> read_{0};
};

}  // namespace prof

#endif  // LIBPROF_SAMPLING_EVENT_QUEUE_H_
