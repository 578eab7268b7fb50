#include "formats/load/load.h"

#include <dirent.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <memory>
#include <queue>
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "formats/load/file_kind.h"
#include "profiler/format/reader.h"
#include "report/builder/profile_builder.h"

namespace prof {
namespace {

absl::Status InFile(const std::string& path, const absl::Status& status) {
  if (absl::StrContains(status.message(), path)) return status;
  return {status.code(), absl::StrCat(path, ": ", status.message())};
}

absl::Status CannotRead(const std::string& path) {
  return absl::NotFoundError(absl::StrCat(path, ": ", std::strerror(errno)));
}

absl::StatusOr<std::vector<std::string>> KnownFilesIn(
    const std::string& directory) {
  const std::unique_ptr<DIR, int (*)(DIR*)> entries(opendir(directory.c_str()),
                                                    closedir);
  if (entries == nullptr) return CannotRead(directory);
  std::vector<std::string> files;
  while (const dirent* entry = readdir(entries.get())) {
    const std::string path = absl::StrCat(
        directory, absl::EndsWith(directory, "/") ? "" : "/", entry->d_name);
    struct stat info = {};
    if (entry->d_name[0] == '.' || stat(path.c_str(), &info) != 0 ||
        !S_ISREG(info.st_mode)) {
      continue;
    }
    const absl::StatusOr<FileKind> kind = KindOfFile(path);
    if (!kind.ok()) return kind.status();
    if (IsReadable(*kind)) files.push_back(path);
  }
  if (files.empty()) {
    return absl::NotFoundError(
        absl::StrCat(directory, ": the directory holds no recording or trace"));
  }
  std::sort(files.begin(), files.end());
  return files;
}

absl::StatusOr<std::unique_ptr<RecordingReader>> OpenInput(
    const std::string& path) {
  const absl::StatusOr<FileKind> kind = KindOfFile(path);
  if (!kind.ok()) return kind.status();
  if (*kind == FileKind::kRecording) return RecordingReader::Open(path);
  return absl::InvalidArgumentError(WhyUnreadable(*kind, path));
}

}  // namespace

absl::StatusOr<std::vector<std::string>> ListInputs(
    const std::vector<std::string>& paths) {
  std::vector<std::string> files;
  std::set<std::pair<dev_t, ino_t>> seen;
  for (const std::string& path : paths) {
    struct stat info = {};
    if (stat(path.c_str(), &info) != 0) return CannotRead(path);
    absl::StatusOr<std::vector<std::string>> found = std::vector{path};
    if (S_ISDIR(info.st_mode)) {
      found = KnownFilesIn(path);
    } else if (KindOfFile(path).value_or(FileKind::kOther) ==
               FileKind::kRecording) {
      found = RecordingFamily(path);
    }
    if (!found.ok()) return found.status();
    for (std::string& file : *found) {
      if (stat(file.c_str(), &info) != 0) return CannotRead(file);
      if (!seen.emplace(info.st_dev, info.st_ino).second) continue;
      files.push_back(std::move(file));
    }
  }
  if (files.empty()) return absl::InvalidArgumentError("no file to read");
  return files;
}

absl::Status LoadTimeline(const std::vector<std::string>& paths,
                          TimelineSink& sink, const LoadProgress& progress) {
  const absl::StatusOr<std::vector<std::string>> files = ListInputs(paths);
  if (!files.ok()) return files.status();
  std::vector<std::unique_ptr<RecordingReader>> readers;
  using Turn = std::pair<int64_t, size_t>;  // A watermark and its reader.
  std::priority_queue<Turn, std::vector<Turn>, std::greater<>> turns;
  for (const std::string& file : *files) {
    auto reader = OpenInput(file);
    if (!reader.ok()) return InFile(file, reader.status());
    if (!(*reader)->Done()) {
      turns.emplace((*reader)->watermark_ns(), readers.size());
    }
    readers.push_back(std::move(*reader));
  }
  double files_read = 0;
  while (!turns.empty()) {
    const size_t index = turns.top().second;
    turns.pop();
    RecordingReader& reader = *readers[index];
    files_read -= reader.fraction_read();
    const absl::StatusOr<Timeline> part = reader.Next();
    if (!part.ok()) return InFile((*files)[index], part.status());
    files_read += reader.fraction_read();
    if (reader.Done()) {
      readers[index].reset();
    } else {
      turns.emplace(reader.watermark_ns(), index);
    }
    sink.Add(*part, turns.empty() ? INT64_MAX : turns.top().first);
    if (progress) progress(files_read / static_cast<double>(files->size()));
  }
  return absl::OkStatus();
}

absl::StatusOr<Profile> LoadProfile(const std::vector<std::string>& paths,
                                    const LoadOptions& options) {
  BuildOptions build;
  if (!options.keep_timeline) build.max_timeline_bytes = 0;
  build.from_ns = options.from_ns;
  build.to_ns = options.to_ns;
  ProfileBuilder builder(build);
  const absl::Status status = LoadTimeline(paths, builder, options.progress);
  if (!status.ok()) return status;
  return std::move(builder).Finish();
}

}  // namespace prof
