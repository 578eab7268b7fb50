#ifndef LIBPROF_PROFILER_MARKERS_PLAIN_RANGES_H_
#define LIBPROF_PROFILER_MARKERS_PLAIN_RANGES_H_

#include <cstdint>
#include <cstring>

#include "profiler/markers/marker_record.h"
#include "profiler/markers/markers.h"
#include "profiler/record/ring.h"

namespace prof {

// Ranges with only a name: the path that programs take millions of times.

namespace internal {

struct ThreadRanges {
  // Equal to `run` unless a record was dropped, so one test guards both.
  uint32_t clean_run;
  uint32_t run;
  int depth;
  int lowest_depth_dropped;
};

inline __thread ThreadRanges t_ranges
    __attribute__((tls_model("initial-exec")));

// Starts afresh in a new run, or tells the decoder what was dropped. Returns
// whether records may be written.
bool ResyncRanges(uint32_t run);

inline bool RangesInSync(uint32_t run) {
  return __builtin_expect(t_ranges.clean_run == run, 1) || ResyncRanges(run);
}

// The record that opened or closed the range at `depth` was dropped.
void NoteDroppedRange(int depth);

}  // namespace internal

inline int PushRange(const char* name) {
  const uint32_t run = CurrentRun();
  if (run == 0) return kNotRecording;
  const bool in_sync = internal::RangesInSync(run);
  const int depth = internal::t_ranges.depth++;
  if (in_sync) {
    const size_t bytes = strnlen(name, kMaxMarkerNameBytes);
    const size_t words = kMarkerHeadWords + WordsFor(bytes);
    if (RecordWriter record(Channel::kMarkers, words); record) {
      uint64_t* out = record.words();
      out[0] =
          MarkerHead{MarkerEvent::kPushName, 0, static_cast<uint16_t>(bytes),
                     static_cast<uint32_t>(depth)}
              .Pack();
      std::memcpy(out + kMarkerHeadWords, name, bytes);
      out[1] = Ticks();
      record.Commit(words);
      return depth;
    }
  }
  internal::NoteDroppedRange(depth);
  return depth;
}

inline int PopRange() {
  const uint32_t run = CurrentRun();
  if (run == 0) return kNotRecording;
  const bool in_sync = internal::RangesInSync(run);
  if (internal::t_ranges.depth == 0) return kNoOpenRange;
  const int depth = --internal::t_ranges.depth;
  if (in_sync) {
    if (RecordWriter record(Channel::kMarkers, kMarkerHeadWords); record) {
      record.words()[1] = Ticks();
      record.words()[0] =
          MarkerHead{MarkerEvent::kPop, 0, 0, static_cast<uint32_t>(depth)}
              .Pack();
      record.Commit(kMarkerHeadWords);
      return depth;
    }
  }
  internal::NoteDroppedRange(depth);
  return depth;
}

}  // namespace prof

#endif  // LIBPROF_PROFILER_MARKERS_PLAIN_RANGES_H_
