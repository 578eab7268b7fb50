#include <stdexcept>
#include <string>
#include <vector>

#include "benchmarks/harness.h"
#include "tests/support/prof_tool.h"

namespace prof {
namespace {

using Command = std::vector<std::string>;

constexpr int kAllocations = 10'000'000;

// The CPU time of the whole process, libprof's threads included.
double NsPerAllocation(Command command, const char* workload,
                       int allocations = kAllocations) {
  command.insert(command.end(), {Runfile("benchmarks/heap/workload"), workload,
                                 std::to_string(allocations)});
  const CommandResult run = RunCommand(command, {{"DISPLAY"}});
  const size_t at = run.out.find("ms=");
  if (at == std::string::npos) throw std::runtime_error(run.Describe());
  return std::stod(run.out.substr(at + 3)) * 1e6 / allocations;
}

// Without the time sampler, whose cost has rows of its own.
Command ProfRunPrefix(bool heap) {
  Command command = {ProfPath(), "run", "--trigger",
                     "manual",   "-o",  TempPath("heap.prof")};
  if (heap) command.emplace_back("--heap");
  command.emplace_back("--");
  return command;
}

// The two floors differ: glibc's malloc takes locks once a process has a second
// thread, and any recording gives it one.
Row Slowdown(const char* workload, double max_ratio) {
  return {
      std::string("heap sampling/") + workload,
      "ns",
      {"libprof",
       [=] { return NsPerAllocation(ProfRunPrefix(true), workload); }},
      {{"unprofiled", [=] { return NsPerAllocation({}, workload); }, max_ratio},
       {"recording without --heap",
        [=] { return NsPerAllocation(ProfRunPrefix(false), workload); },
        max_ratio}},
      kNoTarget,
      21};
}

double AddedNs(const Command& profiler, int allocations) {
  return NsPerAllocation(profiler, "documents", allocations) -
         NsPerAllocation({}, "documents");
}

}  // namespace

std::vector<Row> BenchmarkRows() {
  const auto heaptrack = [] {
    if (!HaveProgram("heaptrack")) return kCannotMeasure;
    // Its second process, which interprets and compresses, is not counted.
    return AddedNs({"heaptrack", "-o", TempPath("heaptrack")},
                   kAllocations / 20);
  };
  return {
      Slowdown("documents", 1.05),
      Slowdown("pairs", kNoTarget),
      {"heap sampling/added to an allocation",
       "ns",
       {"libprof", [] { return AddedNs(ProfRunPrefix(true), kAllocations); }},
       {{"heaptrack", heaptrack, 0.1}}}};
}

}  // namespace prof
