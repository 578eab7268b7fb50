#include "sampling/event_queue.h"

#include <algorithm>
#include <cstring>

#include "absl/numeric/bits.h"
#include "profiler/capture/capture.h"

namespace prof {
namespace {

constexpr size_t kWordBytes = sizeof(uint64_t);
constexpr size_t kEventWords = sizeof(ThreadEvent) / kWordBytes;
static_assert(sizeof(ThreadEvent) % kWordBytes == 0);

}  // namespace

EventQueue::EventQueue(size_t bytes)
    : capacity_(absl::bit_floor(bytes / kWordBytes)),
      words_(new uint64_t[capacity_]()) {}

void EventQueue::CopyIn(uint64_t position, const void* from, size_t words) {
  if (words == 0) return;
  const size_t index = position & (capacity_ - 1);
  const size_t first = std::min(words, capacity_ - index);
  memcpy(&words_[index], from, first * kWordBytes);
  if (first == words) return;
  memcpy(&words_[0], static_cast<const uint64_t*>(from) + first,
         (words - first) * kWordBytes);
}

// Leaves zeros, since any word may next hold a length.
void EventQueue::MoveOut(uint64_t position, void* to, size_t words) {
  const size_t index = position & (capacity_ - 1);
  const size_t first = std::min(words, capacity_ - index);
  memcpy(to, &words_[index], first * kWordBytes);
  memset(&words_[index], 0, first * kWordBytes);
  if (first == words) return;
  memcpy(static_cast<uint64_t*>(to) + first, &words_[0],
         (words - first) * kWordBytes);
  memset(&words_[0], 0, (words - first) * kWordBytes);
}

bool EventQueue::Push(const ThreadEvent& event, Payload payload) {
  const uint64_t length = 1 + kEventWords + payload.size();
  uint64_t position = reserved_.load(std::memory_order_relaxed);
  do {
    if (position + length > read_.load(std::memory_order_acquire) + capacity_) {
      return false;
    }
  } while (!reserved_.compare_exchange_weak(position, position + length,
                                            std::memory_order_relaxed));
  CopyIn(position + 1, &event, kEventWords);
  CopyIn(position + 1 + kEventWords, payload.data(), payload.size());
  __atomic_store_n(&words_[position & (capacity_ - 1)], length,
                   __ATOMIC_RELEASE);
  return true;
}

bool EventQueue::PushName(pid_t tid, std::string_view name) {
  uint64_t text[2] = {};  // The kernel keeps 15 bytes of a name.
  name.copy(reinterpret_cast<char*>(text), sizeof text - 1);
  ThreadEvent event;
  event.kind = ThreadEvent::Kind::kName;
  event.tid = tid;
  return Push(event, text);
}

std::string_view EventQueue::NameIn(Payload payload) {
  return reinterpret_cast<const char*>(payload.data());
}

void EventQueue::Drain(
    absl::FunctionRef<void(const ThreadEvent&, Payload)> visit) {
  // Later events wait, so that busy writers cannot keep the reader here.
  const uint64_t end = reserved_.load(std::memory_order_relaxed);
  uint64_t position = read_.load(std::memory_order_relaxed);
  while (position < end) {
    uint64_t& header = words_[position & (capacity_ - 1)];
    const uint64_t length = __atomic_load_n(&header, __ATOMIC_ACQUIRE);
    if (length == 0) return;
    ThreadEvent event;
    uint64_t payload[kMaxStackWords];
    const size_t payload_words = length - 1 - kEventWords;
    header = 0;
    MoveOut(position + 1, &event, kEventWords);
    MoveOut(position + 1 + kEventWords, payload, payload_words);
    position += length;
    read_.store(position, std::memory_order_release);
    visit(event, {payload, payload_words});
  }
}

}  // namespace prof
