#ifndef LIBPROF_PROFILER_RECORD_RING_H_
#define LIBPROF_PROFILER_RECORD_RING_H_

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/functional/function_ref.h"
#include "profiler/records.h"

namespace prof {

// Says which source decodes a record.
enum class Channel : uint8_t { kMarkers, kGpu, kHeap, kPython, kNuma, kCount };

inline constexpr size_t kMaxRecordWords = 1000;

// A time stamp that is cheaper than NowNs(). Batch::TicksToNs converts it.
uint64_t Ticks();

// Writes one record to the calling thread's ring, for Source::Decode. Takes no
// lock and never calls malloc, but is not for libprof's signal handler. A
// record that finds no room is counted as lost.
//
//   RecordWriter record(Channel::kHeap, 1 + kMaxStackWords);
//   if (!record) return;
//   record.words()[0] = bytes;
//   record.Commit(1 + CaptureCallerStack({record.words() + 1,
//   kMaxStackWords}));
class RecordWriter {
 public:
  RecordWriter(Channel channel, size_t max_words);
  RecordWriter(const RecordWriter&) = delete;
  RecordWriter& operator=(const RecordWriter&) = delete;
  ~RecordWriter();  // Without a Commit, nothing is written.

  // False if nothing is recording, or there is no room.
  explicit operator bool() const;
  uint64_t* words();
  void Commit(size_t used_words);
};

// The calling thread's id, without a system call after the first. Signal-safe.
pid_t CurrentTid();

// Makes the sampler count the calling thread's time as `state`, whatever the
// kernel says, until kUnknown is declared. Returns the state declared before.
ThreadState DeclareThreadState(ThreadState state);

// Visits the threads that have a declared state. For any thread.
void ForEachDeclaredState(absl::FunctionRef<void(pid_t, ThreadState)> visit);

}  // namespace prof

#endif  // LIBPROF_PROFILER_RECORD_RING_H_
