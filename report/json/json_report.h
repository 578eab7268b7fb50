#ifndef LIBPROF_REPORT_JSON_JSON_REPORT_H_
#define LIBPROF_REPORT_JSON_JSON_REPORT_H_

#include <cstddef>
#include <string>

#include "profiler/profile.h"
#include "report/query/query.h"
#include "report/strings/json_writer.h"

namespace prof {

struct JsonReportOptions {
  size_t top = 20;  // The most rows in each list of sites, and in each table.
  SiteOptions sites;
  std::string requests;  // The pattern for FindRequests.
};

// The object that `prof report --json` prints; docs/reports.md has its fields.
// It is safe inside an HTML script element.
std::string JsonReport(const Profile& profile,
                       const JsonReportOptions& options = {});

// Adds the fields that name a site to the open object.
void WriteSiteFields(JsonWriter& json, const Site& site);

}  // namespace prof

#endif  // LIBPROF_REPORT_JSON_JSON_REPORT_H_
