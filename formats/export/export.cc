#include "formats/export/export.h"

#include "absl/strings/str_cat.h"

namespace prof {
namespace {

struct FormatInfo {
  ExportFormat format;
  std::string_view name;
  std::string_view extension;
};

constexpr FormatInfo kFormats[] = {
    {ExportFormat::kFolded, "folded", ".folded"},
    {ExportFormat::kPprof, "pprof", ".pb.gz"},
    {ExportFormat::kFirefox, "firefox", ".firefox.json"},
    {ExportFormat::kChrome, "chrome", ".trace.json"},
    {ExportFormat::kHtml, "html", ".html"},
};

}  // namespace

absl::StatusOr<ExportFormat> ParseExportFormat(std::string_view name) {
  for (const FormatInfo& info : kFormats) {
    if (info.name == name) return info.format;
  }
  return absl::InvalidArgumentError(
      absl::StrCat("unknown format '", std::string(name),
                   "': use folded, pprof, firefox, chrome or html"));
}

bool IsBinary(ExportFormat format) { return format == ExportFormat::kPprof; }

std::string_view UsualExtension(ExportFormat format) {
  return kFormats[static_cast<int>(format)].extension;
}

absl::Status Export(const Profile&, const ExportOptions&, std::FILE*) {
  return absl::UnimplementedError("no exporter is linked in");
}

absl::Status ExportToFile(const Profile&, const ExportOptions&,
                          const std::string&) {
  return absl::UnimplementedError("no exporter is linked in");
}

}  // namespace prof
