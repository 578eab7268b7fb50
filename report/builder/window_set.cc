#include "report/builder/window_set.h"

#include <tuple>

namespace prof {

void WindowSet::Add(const Window& window) {
  first_start_ns_ = std::min(first_start_ns_, window.start_ns);
  Window joined = {std::max(window.start_ns, from_ns_),
                   std::min(window.end_ns, to_ns_), window.process};
  if (joined.end_ns < joined.start_ns) return;
  if (Index(window.process) >= windows_.size()) {
    windows_.resize(Index(window.process) + 1);
  }
  std::vector<Window>& windows = windows_[Index(window.process)];
  const auto first = FirstReaching(windows, joined.start_ns);
  auto last = first;
  for (; last != windows.end() && last->start_ns <= joined.end_ns; ++last) {
    joined.start_ns = std::min(joined.start_ns, last->start_ns);
    joined.end_ns = std::max(joined.end_ns, last->end_ns);
  }
  windows.insert(windows.erase(first, last), joined);
}

void WindowSet::Restrict(int64_t from_ns, int64_t to_ns) {
  const std::vector<Window> all = All();
  windows_.clear();
  from_ns_ = from_ns;
  to_ns_ = to_ns;
  for (const Window& window : all) Add(window);
}

std::vector<Window> WindowSet::All() const {
  std::vector<Window> all;
  for (const std::vector<Window>& windows : windows_) {
    all.insert(all.end(), windows.begin(), windows.end());
  }
  std::sort(all.begin(), all.end(), [](const Window& a, const Window& b) {
    return std::tie(a.start_ns, a.process) < std::tie(b.start_ns, b.process);
  });
  return all;
}

}  // namespace prof
