#ifndef LIBPROF_PROFILER_RECORD_BATCH_H_
#define LIBPROF_PROFILER_RECORD_BATCH_H_

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/types/span.h"
#include "profiler/timeline.h"

namespace prof {

class ScopeTracker;

// The chunk that the collector is filling. Each chunk has tables of its own, so
// an id is good only while serial() stays the same: keep strings and captured
// stacks instead, and intern them again.
class Batch {
 public:
  // `process` has no strings; they are those of the calling process.
  Batch();
  ~Batch();

  Timeline& timeline() { return timeline_; }
  ProcessId process() const { return process_; }
  uint64_t serial() const { return serial_; }

  StringId String(std::string_view text) {
    return timeline_.stacks.Intern(text);
  }
  // Interns the words that stack capture wrote.
  StackId Stack(absl::Span<const uint64_t> captured);
  ThreadId ThreadOf(pid_t tid);

  // The thread, with the ranges and the fiber that it was in at `time_ns`.
  // Exact for times since the drain before the last one, and for the record
  // being decoded. To know them later, keep ScopeNames() of the origin.
  Origin OriginAt(pid_t tid, int64_t time_ns, StackId stack);
  std::shared_ptr<const struct ScopeNode> ScopeAt(pid_t tid, int64_t time_ns);
  StackId Scope(const std::shared_ptr<const ScopeNode>& scope);

  // Remembered across chunks, until the thread has ended. An empty name or a
  // time of 0 changes nothing.
  void DescribeThread(pid_t tid, std::string_view name, int64_t start_ns,
                      int64_t end_ns);

  // Converts a reading of Ticks().
  int64_t TicksToNs(uint64_t ticks) const;

  void Lose(std::string_view reason, int64_t count = 1) {
    timeline_.Lose(reason, count);
  }
  // Both are repeated in every later chunk, so say each once.
  void AddNote(std::string_view text);
  void SetProperty(std::string_view key, std::string_view value);

 private:
  Timeline timeline_;
  ProcessId process_{};
  uint64_t serial_ = 0;
};

}  // namespace prof

#endif  // LIBPROF_PROFILER_RECORD_BATCH_H_
