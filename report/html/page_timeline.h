#ifndef LIBPROF_REPORT_HTML_PAGE_TIMELINE_H_
#define LIBPROF_REPORT_HTML_PAGE_TIMELINE_H_

#include "formats/output/json_stream.h"
#include "profiler/profile.h"
#include "report/html/column_store.h"
#include "report/html/page_stacks.h"

namespace prof {

// Writes the field "timeline": for each device and thread, lanes of events that
// do not overlap, so that the page finds what is in view by binary search.
void WritePageTimeline(const Profile& profile, size_t max_events,
                       PageStacks& stacks, JsonStream& json,
                       ColumnStore& columns);

}  // namespace prof

#endif  // LIBPROF_REPORT_HTML_PAGE_TIMELINE_H_
