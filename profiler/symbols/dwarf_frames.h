#ifndef LIBPROF_PROFILER_SYMBOLS_DWARF_FRAMES_H_
#define LIBPROF_PROFILER_SYMBOLS_DWARF_FRAMES_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "profiler/symbols/addresses.h"
#include "profiler/symbols/dwarf_unit.h"

namespace prof {

// What DWARF says of some addresses.
struct DwarfFrames {
  // For each address; empty if no unit covers it. Names may be empty.
  std::vector<SourceFrames> frames;

  // Inlined frames of functions that DWARF gives no mangled name, by where a
  // whole copy of the function lies. That copy's symbol is the better name.
  struct Place {
    size_t address;
    size_t depth;
  };
  std::map<uint64_t, std::vector<Place>> copies;
};

// Reads only the units that hold one of the addresses.
DwarfFrames FindDwarfFrames(DwarfFile& file, const Addresses& addresses);

}  // namespace prof

#endif  // LIBPROF_PROFILER_SYMBOLS_DWARF_FRAMES_H_
