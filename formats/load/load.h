#ifndef LIBPROF_FORMATS_LOAD_LOAD_H_
#define LIBPROF_FORMATS_LOAD_LOAD_H_

#include <cstdint>
#include <functional>
#include <limits>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "profiler/profile.h"
#include "profiler/timeline.h"

namespace prof {

// Is told how much of the input has been read, from 0 to 1.
using LoadProgress = std::function<void(double fraction)>;

struct LoadOptions {
  // Without it the profile has only sums, and memory does not grow with time.
  bool keep_timeline = true;
  // Only this stretch counts, measured from the start of the recording. What
  // happened outside it still decides who is blamed for what is inside.
  int64_t from_ns = 0;
  int64_t to_ns = std::numeric_limits<int64_t>::max();
  LoadProgress progress;
  // If false, the timeline of a huge imported trace leaves out the Samples that
  // are very short, which only a drawing of the threads' stacks needs.
  bool keep_brief_stacks = true;
};

// Reads recordings, PyTorch (Kineto) traces and Nsight Systems exports, gzipped
// or not and known by their content, into one profile. Errors name the file.
// Calls on different threads are independent.
absl::StatusOr<Profile> LoadProfile(const std::vector<std::string>& paths,
                                    const LoadOptions& options = {});

// Gives the same files' records to `sink`, merged by time. Recordings of
// several machines are moved to the first one's clock.
absl::Status LoadTimeline(const std::vector<std::string>& paths,
                          TimelineSink& sink,
                          const LoadProgress& progress = {});

// The files that the two above read, each once: for a recording, its family;
// for a directory, those of its files that are of a known kind, by name.
absl::StatusOr<std::vector<std::string>> ListInputs(
    const std::vector<std::string>& paths);

}  // namespace prof

#endif  // LIBPROF_FORMATS_LOAD_LOAD_H_
