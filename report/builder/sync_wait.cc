#include "report/builder/sync_wait.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"

namespace prof {
namespace {

// The calls that cannot return until another rank has acted.
constexpr std::string_view kMpiWaits[] = {"allgather",
                                          "allgatherv",
                                          "allreduce",
                                          "alltoall",
                                          "alltoallv",
                                          "alltoallw",
                                          "barrier",
                                          "bcast",
                                          "exscan",
                                          "gather",
                                          "gatherv",
                                          "mprobe",
                                          "mrecv",
                                          "neighbor_allgather",
                                          "neighbor_allgatherv",
                                          "neighbor_alltoall",
                                          "neighbor_alltoallv",
                                          "neighbor_alltoallw",
                                          "probe",
                                          "recv",
                                          "reduce",
                                          "reduce_scatter",
                                          "reduce_scatter_block",
                                          "scan",
                                          "scatter",
                                          "scatterv",
                                          "send",
                                          "sendrecv",
                                          "sendrecv_replace",
                                          "ssend",
                                          "wait",
                                          "waitall",
                                          "waitany",
                                          "waitsome",
                                          "win_complete",
                                          "win_fence",
                                          "win_wait"};

// GCC's runtime, then LLVM's and Intel's. GOMP_parallel and the like are not
// here, because the region's own work runs under them too.
constexpr std::string_view kOpenMpBarriers[] = {"GOMP_barrier",
                                                "GOMP_barrier_cancel",
                                                "GOMP_loop_end",
                                                "GOMP_loop_end_cancel",
                                                "GOMP_parallel_end",
                                                "GOMP_sections_end",
                                                "GOMP_sections_end_cancel",
                                                "GOMP_single_copy_start",
                                                "GOMP_taskgroup_end",
                                                "GOMP_taskwait",
                                                "gomp_barrier_wait",
                                                "gomp_barrier_wait_end",
                                                "gomp_simple_barrier_wait",
                                                "gomp_team_barrier_wait",
                                                "gomp_team_barrier_wait_cancel",
                                                "gomp_team_barrier_wait_end",
                                                "gomp_team_barrier_wait_final",
                                                "__kmp_barrier",
                                                "__kmp_fork_barrier",
                                                "__kmp_join_barrier",
                                                "__kmpc_barrier",
                                                "__kmpc_cancel_barrier",
                                                "__kmpc_omp_taskwait"};

template <typename List>
bool Lists(const List& list, std::string_view name) {
  return std::find(std::begin(list), std::end(list), name) != std::end(list);
}

// MPI_Wait, PMPI_Wait, MPI_Send_c, mpi_wait_, mpi_wait_f08_ or ompi_wait_f.
bool IsMpiWait(std::string_view name) {
  if (!absl::StartsWithIgnoreCase(name, "mpi_") &&
      !absl::StartsWithIgnoreCase(name, "pmpi_") &&
      !(absl::StartsWith(name, "ompi_") && absl::EndsWith(name, "_f"))) {
    return false;
  }
  const std::string lower =
      absl::AsciiStrToLower(name.substr(name.find('_') + 1));
  std::string_view call = lower;
  for (const char* suffix : {"_", "_", "_f08ts", "_f08", "_f", "_c"}) {
    absl::ConsumeSuffix(&call, suffix);
  }
  return Lists(kMpiWaits, call);
}

// Threads in an OpenMP barrier run queued tasks, which is work.
bool IsOutlinedWork(std::string_view name) {
  return absl::StrContains(name, "._omp_fn.") ||
         absl::StrContains(name, ".omp_task_entry.") ||
         absl::StrContains(name, ".omp_outlined");
}

}  // namespace

bool IsSyncFunction(std::string_view name) {
  name = name.substr(0, name.find_first_of("(@"));
  return IsMpiWait(name) || Lists(kOpenMpBarriers, name);
}

void ChargeSyncWait(Profile& profile) {
  enum class Role : uint8_t { kNone, kSync, kWork };
  const StackTable& table = profile.timeline.stacks;
  std::vector<Role> roles;
  for (const Function& function : table.functions()) {
    const std::string_view name = table[function.name];
    Role role = Role::kNone;
    if (function.kind == FrameKind::kNative && IsSyncFunction(name)) {
      role = Role::kSync;
    } else if (IsOutlinedWork(name)) {
      role = Role::kWork;
    }
    roles.push_back(role);
  }
  std::vector<StackId> sites(table.nodes().size(), kEmptyStack);
  for (uint32_t i = 1; i < sites.size(); ++i) {
    const StackNode& node = table.nodes()[i];
    const Role role = roles[Index(table[node.frame].function)];
    if (role == Role::kWork) continue;
    sites[i] = sites[Index(node.parent)];
    if (sites[i] == kEmptyStack && role == Role::kSync) sites[i] = StackId{i};
  }
  for (Cost cost : profile.CostsOf(Metric::kWall)) {
    cost.stack = sites[Index(cost.stack)];
    if (cost.stack == kEmptyStack) continue;
    profile.costs[Index(Metric::kSyncWait)].push_back(cost);
  }
}

}  // namespace prof
