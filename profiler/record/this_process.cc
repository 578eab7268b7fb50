#include "profiler/record/this_process.h"

#include <link.h>
#include <sched.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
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

// Marks every module that holds a copy of libprof.
struct CopyNote {
  ElfW(Nhdr) header;
  char name[8];
};
#ifdef __clang__
// ASan would pad it, and the padding would be read as more notes.
__attribute__((no_sanitize("address")))
#endif
__attribute__((used, section(".note.libprof"), aligned(4)))
const CopyNote kCopyNote = {{sizeof(CopyNote::name), 0, 1}, "libprof"};

}  // namespace

bool ProgramHasAnotherCopy() {
  const auto check_first_module = [](dl_phdr_info* program, size_t, void*) {
    for (int i = 0; i < program->dlpi_phnum; ++i) {
      const ElfW(Phdr)& segment = program->dlpi_phdr[i];
      if (segment.p_type != PT_NOTE) continue;
      const void* note = memmem(
          reinterpret_cast<const void*>(program->dlpi_addr + segment.p_vaddr),
          segment.p_memsz, &kCopyNote, sizeof kCopyNote);
      if (note != nullptr && note != &kCopyNote) return 1;
    }
    return -1;
  };
  return dl_iterate_phdr(check_first_module, nullptr) == 1;
}

int LauncherRank() {
  struct Convention {
    const char* rank;
    const char* size;
    const char* proof;  // Set only in a task that the launcher started.
  };
  // The innermost launcher comes first: torchrun is often started by srun. A
  // RANK without its LOCAL_RANK may only be inherited.
  constexpr Convention kConventions[] = {
      {"RANK", "WORLD_SIZE", "LOCAL_RANK"},
      {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"},
      {"PMI_RANK", "PMI_SIZE", "PMI_RANK"},
      {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_STEP_ID"},
      {"PMIX_RANK", "PMIX_SIZE", "PMIX_RANK"},
      {"RANK", "WORLD_SIZE", "WORLD_SIZE"},
  };
  const auto number = [](const char* variable) {
    const char* text = std::getenv(variable);
    int value = -1;
    return text != nullptr && absl::SimpleAtoi(text, &value) ? value : -1;
  };
  for (const Convention& convention : kConventions) {
    const int rank = number(convention.rank);
    if (rank < 0 || std::getenv(convention.proof) == nullptr) continue;
    // A job of one task, such as an interactive shell, has no ranks to tell
    // apart.
    if (number(convention.size) == 1) return -1;
    return rank;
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
