#include <stdexcept>
#include <string>

#include "benchmarks/harness.h"
#include "tests/support/prof_tool.h"

namespace prof {
namespace {

// The manual trigger takes no samples, which leaves the cost of tracing alone.
Side Releases(const std::string& name, const std::string& call, bool traced,
              double max_ratio = kNoTarget) {
  const auto measure = [=] {
    const std::vector<std::string> command = {
        "/usr/bin/python3", "benchmarks/python/releases.py", call};
    const CommandResult result = traced
                                     ? ProfRun(command, {"--trigger", "manual"})
                                     : RunCommand(command);
    if (!result.ok()) throw std::runtime_error(result.Describe());
    return std::stod(result.out);
  };
  return {name, measure, max_ratio};
}

}  // namespace

std::vector<Row> BenchmarkRows() {
  std::vector<Row> rows;
  for (const std::string call : {"stat", "write"}) {
    rows.push_back({"python/GIL released by each os." + call,
                    "ns",
                    Releases("traced", call, true),
                    {Releases("no profiler", call, false, 1.05)},
                    kNoTarget,
                    11});
  }
  return rows;
}

}  // namespace prof
