#ifndef LIBPROF_PROFILER_SYMBOLS_SYMBOLIZE_H_
#define LIBPROF_PROFILER_SYMBOLS_SYMBOLIZE_H_

#include "profiler/renumberer.h"
#include "profiler/symbols/names.h"  // IWYU pragma: export
#include "profiler/timeline.h"

namespace prof {

// Adds a row to timeline.symbols for each nameless native frame of its table
// that has none yet, reading the modules' files, and a note for each file that
// is missing or is not the one that was loaded. Holds one module's files at a
// time, and nothing once it returns.
void ResolveSymbols(Timeline& timeline);

// For a Renumberer from `timeline`: replaces each nameless native frame by the
// frames of its symbol, or else by one named after its module: "[libz.so.1]".
Renumberer::FrameAppender SymbolAppender(const Timeline& timeline,
                                         Timeline& to);

}  // namespace prof

#endif  // LIBPROF_PROFILER_SYMBOLS_SYMBOLIZE_H_
