#ifndef LIBPROF_REPORT_HTML_HTML_REPORT_H_
#define LIBPROF_REPORT_HTML_HTML_REPORT_H_

#include <cstddef>
#include <optional>
#include <string>

#include "formats/output/output.h"
#include "profiler/metric.h"
#include "profiler/profile.h"
#include "report/query/site_finder.h"

namespace prof {

struct HtmlOptions {
  // What the flame graph and the call sites open on.
  std::optional<Metric> metric;
  // As in JsonReportOptions.
  SiteOptions sites;
  std::string requests;
  // The timeline stops after this many, which make a page of about 30 MB.
  size_t max_events = 5'000'000;
};

// Writes one page that needs no other file and no network. It quotes the lines
// around each frame from the source files that it finds.
void WriteHtmlReport(const Profile& profile, const HtmlOptions& options,
                     Output& output);

}  // namespace prof

#endif  // LIBPROF_REPORT_HTML_HTML_REPORT_H_
