#ifndef LIBPROF_PROFILER_RECORD_THIS_PROCESS_H_
#define LIBPROF_PROFILER_RECORD_THIS_PROCESS_H_

#include "profiler/timeline.h"

namespace prof {

// The rank that mpirun, srun or torchrun gave this process; -1 if none did.
int LauncherRank();

std::string HostName();

// Whether the program has libprof.a in it, and this is a preloaded copy. The
// program calls its own, so this one keeps out of the way.
bool ProgramHasAnotherCopy();

// Adds the calling process to `timeline`. Opens files in /proc.
ProcessId AddThisProcess(Timeline& timeline);

}  // namespace prof

#endif  // LIBPROF_PROFILER_RECORD_THIS_PROCESS_H_
