// What sampling costs whole programs. docs/performance.md explains the method.

#include <dlfcn.h>
#include <link.h>
#include <sched.h>

#include <algorithm>
#include <stdexcept>

#include "benchmarks/harness.h"
#include "tests/support/prof_tool.h"

namespace prof {
namespace {

using Strings = std::vector<std::string>;

std::string Subject() { return Runfile("benchmarks/sampling/subject"); }

CommandResult Checked(CommandResult result) {
  if (!result.ok()) throw std::runtime_error(result.Describe());
  return result;
}

// `how` is as meter.c describes it.
CommandOptions Metered(const std::string& how, int hz, Strings env = {}) {
  env.insert(env.end(),
             {"LD_PRELOAD=" + Runfile("benchmarks/sampling/meter.so"),
              "LIBPROF=" + Runfile("libprof.so"), "METER=" + how,
              "PROF_HZ=" + std::to_string(hz),
              "PROF_OUTPUT=" + TempPath("metered.prof")});
  return {env};
}

double Overhead(const Strings& command, const CommandOptions& options) {
  return std::stod(Checked(RunCommand(command, options)).out);
}

// What the kernel's own interrupts take from a program that nothing samples.
double OverheadAlone() {
  static const double kMedian = [] {
    double runs[3];
    for (double& run : runs) run = Overhead({Subject(), "overhead"}, {});
    std::sort(std::begin(runs), std::end(runs));
    return runs[1];
  }();
  return kMedian;
}

Side PerSample(const std::string& name, const Strings& command,
               const CommandOptions& options, double samples_per_second,
               double max_ratio = kNoTarget) {
  return {name,
          [=] {
            if (!HaveProgram(command[0])) return kCannotMeasure;
            return (Overhead(command, options) - OverheadAlone()) * 1e6 /
                   samples_per_second;
          },
          max_ratio};
}

Row CpuPerSample(const std::string& trigger) {
  timespec tick{};
  clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
  const double rate =
      trigger == "timer"
          ? std::min(1000.0, 1e9 / static_cast<double>(tick.tv_nsec))
          : 1000;
  const Strings command = {Subject(), "overhead"};
  Row row = {
      "sampling/all CPU per sample at 1 kHz, " + trigger + " trigger",
      "us",
      PerSample("libprof", command,
                Metered("libprof", 1000, {"PROF_TRIGGER=" + trigger}), rate),
      {PerSample("empty handler", command, Metered(trigger, 1000), rate, 1.25)},
      kNoTarget,
      5};
  if (trigger != "perf") return row;
  row.peers.push_back(PerSample("empty handler, no CPU timer", command,
                                Metered("bare-perf", 1000), rate));
  row.peers.push_back(PerSample(
      "perf record, DWARF",
      {"perf", "record", "-q", "-N", "-B", "--no-bpf-event", "-e", "cpu-clock",
       "-F", "1000", "--call-graph", "dwarf", "-o", TempPath("perf.data"), "--",
       Subject(), "overhead", "with parent"},
      {}, rate));
  return row;
}

// Runs the program twice at once on one core, where both copies meet the same
// conditions, and returns how many percent more CPU the sampled one took.
double Slowdown(Strings command, const std::string& how, int hz, bool pinned) {
  if (!HaveProgram(command[0])) return kCannotMeasure;
  const std::string core = std::to_string(sched_getcpu());
  if (pinned) command.insert(command.begin(), {"taskset", "-c", core, "env"});
  const std::string results[2] = {TempPath("alone"), TempPath("sampled")};
  const auto start = [&](const std::string& meter, const std::string& result) {
    const CommandOptions options =
        Metered(meter, hz, {"METER_CORE=" + core, "METER_RESULT=" + result});
    Strings line = command;
    // The variables are for the program, not for what starts it.
    if (!pinned) line.insert(line.begin(), "env");
    line.insert(std::find(line.begin(), line.end(), "env") + 1,
                options.env.begin(), options.env.end());
    return RunningCommand(line);
  };
  RunningCommand alone = start("none", results[0]);
  RunningCommand sampled = start(how, results[1]);
  Checked(alone.Wait());
  Checked(sampled.Wait());
  const auto cpu_ns = [&](const std::string& result) {
    return JsonValue::Parse(
               ReadFileOrEmpty(result))[pinned ? "process" : "thread"]
        .Double();
  };
  return (cpu_ns(results[1]) / cpu_ns(results[0]) - 1) * 100;
}

void AddSlowdownRows(const std::string& name, const Strings& command,
                     std::vector<Row>& rows) {
  for (const bool pinned : {false, true}) {
    const auto side = [&](const char* label, const char* how, int hz,
                          double max_ratio) {
      return Side{label, [=] { return Slowdown(command, how, hz, pinned); },
                  max_ratio};
    };
    const std::string title =
        "sampling/slowdown of " + name + (pinned ? ", no core free, " : ", ");
    rows.push_back({title + "100 Hz",
                    "%",
                    side("libprof", "libprof", 100, kNoTarget),
                    {},
                    0.5,
                    5});
    rows.push_back({title + "1 kHz",
                    "%",
                    side("libprof", "libprof", 1000, kNoTarget),
                    {side("empty handler", "perf", 1000, 1.25)},
                    kNoTarget,
                    5});
  }
}

std::string PathOfLibrary(const char* name) {
  void* library = dlopen(name, RTLD_LAZY);
  link_map* module = nullptr;
  if (library == nullptr || dlinfo(library, RTLD_DI_LINKMAP, &module) != 0) {
    return "";
  }
  return module->l_name;
}

// libLLVM and 200 copies of zlib. Empty if there is no libLLVM.
Strings ManyLibraries() {
  Strings paths;
  for (int version = 21; version >= 11 && paths.empty(); --version) {
    const std::string name = "libLLVM-" + std::to_string(version) + ".so.1";
    if (!PathOfLibrary(name.c_str()).empty()) paths.push_back(name);
  }
  const std::string zlib = ReadFileOrEmpty(PathOfLibrary("libz.so.1"));
  for (int copy = 0; copy < 200 && !paths.empty(); ++copy) {
    paths.push_back(TempPath("copy.so"));
    WriteFileOrThrow(paths.back(), zlib);
  }
  return paths;
}

double StartMs() {
  static const Strings kLibraries = ManyLibraries();
  if (kLibraries.empty()) return kCannotMeasure;
  Strings command = {Subject(), "start_time"};
  command.insert(command.end(), kLibraries.begin(), kLibraries.end());
  return std::stod(Checked(RunRecordingHost(command)).out);
}

double AddedToTrueMs() {
  const int64_t profiled_ns = Checked(ProfRun({"true"})).wall_ns;
  const int64_t alone_ns = Checked(RunCommand({"true"})).wall_ns;
  return static_cast<double>(profiled_ns - alone_ns) / 1e6;
}

}  // namespace

std::vector<Row> BenchmarkRows() {
  std::vector<Row> rows = {
      CpuPerSample("perf"),
      CpuPerSample("timer"),
      CpuPerSample("direct"),
      {"sampling/prof_start with libLLVM and 200 more libraries",
       "ms",
       {"libprof", StartMs},
       {},
       10,
       15},
      {"sampling/what prof run adds to true",
       "ms",
       {"libprof", AddedToTrueMs},
       {},
       20,
       25}};
  AddSlowdownRows("xz", {"xz", "-T1", "-e", "-c", "/bin/bash"}, rows);
  AddSlowdownRows(
      "sqlite3",
      {"sqlite3", ":memory:",
       "create table t(n, s); create index i on t(s); with recursive c(n) as "
       "(select 1 union all select n + 1 from c limit 350000) insert into t "
       "select n, hex(n * 7919 % 1000003) from c; select count(distinct s) "
       "from t;"},
      rows);
  AddSlowdownRows("Python",
                  {"/usr/bin/python3", "-c",
                   "import json\nfor i in range(35000): "
                   "json.dumps(sorted(map(str, range(i % 99))))"},
                  rows);
  return rows;
}

}  // namespace prof
