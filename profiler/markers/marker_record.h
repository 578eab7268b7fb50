#ifndef LIBPROF_PROFILER_MARKERS_MARKER_RECORD_H_
#define LIBPROF_PROFILER_MARKERS_MARKER_RECORD_H_

#include <cstddef>
#include <cstdint>

namespace prof {

// The layout of Channel::kMarkers. Word 0 is a MarkerHead and word 1 the ticks.
enum class MarkerEvent : uint8_t {
  kPushName,  // Then the name's bytes.
  kPop,
  kResync,       // Ranges from this depth on were closed, in dropped records.
  kEnd,          // Then the id.
  kCounter,      // Then the value's bits, and the name's bytes.
  kSwitchFiber,  // Then a FiberSwitch, and the stack.
  // These go on with MarkerDetails, the bytes of its four strings, the stack.
  kPush,
  kBegin,
  kBeginInScope,
  kInstant,
  kInterval,
};

struct MarkerHead {
  MarkerEvent event;
  uint8_t payload_type;
  uint16_t name_bytes;
  uint32_t depth;

  uint64_t Pack() const {
    return static_cast<uint64_t>(event) | uint64_t{payload_type} << 8 |
           uint64_t{name_bytes} << 16 | uint64_t{depth} << 32;
  }
  static MarkerHead Unpack(uint64_t word) {
    return {static_cast<MarkerEvent>(word), static_cast<uint8_t>(word >> 8),
            static_cast<uint16_t>(word >> 16),
            static_cast<uint32_t>(word >> 32)};
  }
};

struct MarkerDetails {
  uint64_t id;
  int64_t start_ns;
  int64_t end_ns;
  uint64_t payload;
  uint32_t argb;
  uint16_t text_bytes;
  uint8_t category_bytes;
  uint8_t domain_bytes;
};

// A fiber that leaves with ranges open parks them under a ticket, and whichever
// thread resumes it shows that ticket. 0: there are none.
struct FiberSwitch {
  uint64_t fiber;
  uint64_t park_ticket;
  uint64_t resume_ticket;
};

inline constexpr size_t kMarkerHeadWords = 2;

constexpr size_t WordsFor(size_t bytes) { return (bytes + 7) / 8; }

}  // namespace prof

#endif  // LIBPROF_PROFILER_MARKERS_MARKER_RECORD_H_
