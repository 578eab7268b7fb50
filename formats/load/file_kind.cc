#include "formats/load/file_kind.h"

#include <zlib.h>

#include <cerrno>
#include <cstring>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "profiler/format/reader.h"

namespace prof {

absl::StatusOr<FileKind> KindOfFile(const std::string& path) {
  gzFile file = gzopen(path.c_str(), "rbe");
  if (file == nullptr) {
    return absl::NotFoundError(absl::StrCat(path, ": ", std::strerror(errno)));
  }
  char buffer[4096];
  const int size = gzread(file, buffer, sizeof(buffer));
  gzclose(file);
  if (size < 0) return absl::DataLossError(path + ": its gzip data is damaged");
  std::string_view head(buffer, size);
  if (head.empty()) return FileKind::kEmpty;
  if (IsRecording(head)) return FileKind::kRecording;
  if (absl::StartsWith(head, "SQLite format 3")) return FileKind::kSqlite;
  if (absl::StartsWith(head, "NVIDIA Tegra Profiler Report")) {
    return FileKind::kNsightReport;
  }
  absl::ConsumePrefix(&head, "\xEF\xBB\xBF");
  head = absl::StripLeadingAsciiWhitespace(head);
  if (absl::StartsWith(head, "{") || absl::StartsWith(head, "[")) {
    return FileKind::kJson;
  }
  return FileKind::kOther;
}

bool IsReadable(FileKind kind) {
  return kind == FileKind::kRecording || kind == FileKind::kJson ||
         kind == FileKind::kSqlite;
}

std::string WhyUnreadable(FileKind kind, const std::string& path) {
  if (kind == FileKind::kEmpty) return path + ": the file is empty";
  if (kind == FileKind::kNsightReport) {
    return absl::StrCat(path,
                        ": only Nsight Systems reads its reports; export it "
                        "with `nsys export --type sqlite ",
                        path, "` and read the .sqlite file");
  }
  return path +
         ": not a .prof recording, a PyTorch (Kineto) trace or an Nsight "
         "Systems SQLite export";
}

}  // namespace prof
