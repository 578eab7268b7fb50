// One table lies on the thread's own node, and one on the machine's last.
//
//   prof run --numa -o tables.prof -- bazel-bin/examples/numa/tables
//   prof export tables.prof --format folded --metric remote_bytes
#include <numa.h>
#include <stdio.h>
#include <string.h>

enum { kTableBytes = 8 << 20 };

__attribute__((noinline)) static char* near_table(void) {
  char* table = numa_alloc_local(kTableBytes);
  if (table != NULL) memset(table, 1, kTableBytes);
  return table;
}

__attribute__((noinline)) static char* far_table(void) {
  char* table = numa_alloc_onnode(kTableBytes, numa_max_node());
  if (table != NULL) memset(table, 2, kTableBytes);
  return table;
}

int main(void) {
  if (numa_available() < 0 || numa_run_on_node(0) != 0) {
    puts("NUMA calls are not available here.");
    return 0;
  }
  if (numa_max_node() == 0) puts("With one node, no memory is remote.");
  char* near = near_table();
  char* far = far_table();
  if (near == NULL || far == NULL) return 1;
  numa_free(near, kTableBytes);
  numa_free(far, kTableBytes);
  return 0;
}
