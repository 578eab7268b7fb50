#include "profiler/record/this_process.h"

#include <sched.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "profiler/clock.h"
#include "profiler/record/files.h"

namespace prof {
namespace {

// In clock ticks since boot; exec leaves it alone.
uint64_t ProcessStartTime() {
  constexpr int kFieldsAfterName = 20;
  const std::string stat = ReadSmallFile("/proc/self/stat");
  size_t at = stat.rfind(')');
  for (int i = 0; i < kFieldsAfterName && at != std::string::npos; ++i) {
    at = stat.find(' ', at + 1);
  }
  return at == std::string::npos ? 0 : std::strtoull(&stat[at], nullptr, 10);
}

}  // namespace

int LauncherRank() {
  struct Convention {
    const char* rank;
    const char* proof;  // Set only in a task that the launcher started.
  };
  // The innermost launcher comes first: torchrun is often started by srun.
  constexpr Convention kConventions[] = {
      {"RANK", "WORLD_SIZE"},
      {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_RANK"},
      {"PMIX_RANK", "PMIX_RANK"},
      {"PMI_RANK", "PMI_RANK"},
      {"SLURM_PROCID", "SLURM_STEP_ID"},
  };
  for (const Convention& convention : kConventions) {
    const char* text = std::getenv(convention.rank);
    int rank = -1;
    if (text != nullptr && std::getenv(convention.proof) != nullptr &&
        absl::SimpleAtoi(text, &rank) && rank >= 0) {
      return rank;
    }
  }
  return -1;
}

std::string HostName() {
  utsname names{};
  uname(&names);
  return names.nodename;
}

ProcessId AddThisProcess(Timeline& timeline) {
  StackTable& strings = timeline.stacks;
  Process process;
  process.pid = getpid();
  process.parent_pid = getppid();
  process.host = strings.Intern(HostName());
  process.boot_id = strings.Intern(absl::StripAsciiWhitespace(
      ReadSmallFile("/proc/sys/kernel/random/boot_id")));
  process.instance = ProcessStartTime();
  // Not the command line, which can hold secrets.
  std::string name = ReadSmallFile("/proc/self/comm");
  if (!name.empty() && name.back() == '\n') name.pop_back();
  process.name = strings.Intern(name);
  process.rank = LauncherRank();
  cpu_set_t cores;
  if (sched_getaffinity(process.pid, sizeof cores, &cores) == 0) {
    process.cores = CPU_COUNT(&cores);
  }
  process.realtime_offset_ns = ClockNs(CLOCK_REALTIME) - NowNs();
  return timeline.Add(process);
}

}  // namespace prof
