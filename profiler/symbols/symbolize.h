#ifndef LIBPROF_PROFILER_SYMBOLS_SYMBOLIZE_H_
#define LIBPROF_PROFILER_SYMBOLS_SYMBOLIZE_H_

#include <string>
#include <string_view>

#include "profiler/renumberer.h"
#include "profiler/timeline.h"

namespace prof {

// Adds a row to timeline.symbols for each nameless native frame of its table
// that has none yet, reading the modules' files, and a note for each file that
// is missing or is not the one that was loaded.
void ResolveSymbols(Timeline& timeline);

// For a Renumberer from `timeline`: replaces each nameless native frame by the
// frames of its symbol, or else by one named after its module.
Renumberer::FrameAppender SymbolAppender(const Timeline& timeline,
                                         Timeline& to);

// Returns `name` itself if it is not a mangled name.
std::string Demangle(std::string_view name);

}  // namespace prof

#endif  // LIBPROF_PROFILER_SYMBOLS_SYMBOLIZE_H_
