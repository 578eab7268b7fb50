#ifndef LIBPROF_FORMATS_FIREFOX_MARKER_TABLE_H_
#define LIBPROF_FORMATS_FIREFOX_MARKER_TABLE_H_

#include <cstdint>
#include <variant>
#include <vector>

#include "formats/firefox/shared_tables.h"
#include "formats/output/json_stream.h"
#include "profiler/profile.h"

namespace prof {

// The records that the Firefox Profiler shows as markers.
using MarkerRow = std::variant<const Marker*, const GpuCall*, const Wait*,
                               const GpuOp*, const Gap*>;

// Writes meta.markerSchema.
void WriteMarkerSchemas(JsonStream& json);

// Writes a track's "markers".
void WriteMarkerTable(const Profile& profile,
                      const std::vector<MarkerRow>& rows, SharedTables& tables,
                      JsonStream& json);

}  // namespace prof

#endif  // LIBPROF_FORMATS_FIREFOX_MARKER_TABLE_H_
