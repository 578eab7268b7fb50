#include "profiler/symbols/symbolize.h"

namespace prof {
void ResolveSymbols(Timeline&) {}
Renumberer::FrameAppender SymbolAppender(const Timeline&, Timeline&) {
  return {};
}
std::string Demangle(std::string_view name) { return std::string(name); }

}  // namespace prof
