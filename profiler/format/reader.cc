#include "profiler/format/reader.h"

namespace prof {
bool IsRecording(std::string_view) { return false; }
std::vector<std::string> RecordingFamily(const std::string& path) {
  return {path};
}
absl::StatusOr<std::unique_ptr<RecordingReader>> RecordingReader::Open(
    const std::string&) {
  return absl::UnimplementedError("recordings");
}

}  // namespace prof
