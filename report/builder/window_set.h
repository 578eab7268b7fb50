#ifndef LIBPROF_REPORT_BUILDER_WINDOW_SET_H_
#define LIBPROF_REPORT_BUILDER_WINDOW_SET_H_

#include <algorithm>
#include <cstdint>
#include <vector>

#include "profiler/records.h"

namespace prof {

// The stretches in which each process was recorded, those that touch joined.
class WindowSet {
 public:
  void Add(const Window& window);
  // Drops what lies outside [from_ns, to_ns), now and later.
  void Restrict(int64_t from_ns, int64_t to_ns);

  // Calls visit(start_ns, end_ns) for each part of the interval that is in a
  // window. An instant is in a window at both of its ends.
  template <typename Visitor>
  void Clip(ProcessId process, int64_t start_ns, int64_t end_ns,
            Visitor&& visit) const {
    if (Index(process) >= windows_.size() || end_ns < start_ns) return;
    const std::vector<Window>& windows = windows_[Index(process)];
    for (auto window = FirstReaching(windows, start_ns);
         window != windows.end() && window->start_ns <= end_ns; ++window) {
      const int64_t from = std::max(start_ns, window->start_ns);
      const int64_t to = std::min(end_ns, window->end_ns);
      if (from < to || (start_ns == end_ns && from < to_ns_)) visit(from, to);
    }
  }

  // Sorted by start.
  std::vector<Window> All() const;
  // The start of the first window ever added; INT64_MAX if there is none.
  int64_t first_start_ns() const { return first_start_ns_; }
  int64_t to_ns() const { return to_ns_; }

 private:
  static std::vector<Window>::const_iterator FirstReaching(
      const std::vector<Window>& windows, int64_t time_ns) {
    return std::partition_point(
        windows.begin(), windows.end(),
        [&](const Window& window) { return window.end_ns < time_ns; });
  }

  std::vector<std::vector<Window>> windows_;  // By process, sorted.
  int64_t first_start_ns_ = INT64_MAX;
  int64_t from_ns_ = INT64_MIN;
  int64_t to_ns_ = INT64_MAX;
};

}  // namespace prof

#endif  // LIBPROF_REPORT_BUILDER_WINDOW_SET_H_
