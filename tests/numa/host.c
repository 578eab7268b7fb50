// Calls libnuma. With two nodes, it also places memory on the far one.
#define _GNU_SOURCE
#include <errno.h>
#include <numa.h>
#include <numaif.h>
#include <string.h>

#define SITE __attribute__((noinline))
#define PAGE 4096
#define MIB (1 << 20)

static void* touch(void* memory, size_t bytes) {
  return memset(memory, 1, bytes);
}

// Calls each traced function once, and numa_free four times.
SITE static int every_call(void) {
  unsigned long node0 = 1;
  int target = 0;
  int status = -1;
  errno = EDOM;
  void* page = touch(numa_alloc(PAGE), PAGE);
  if (errno != EDOM) return 1;
  mbind(page, PAGE, MPOL_BIND, &node0, 64, 0);
  migrate_pages(0, 64, &node0, &node0);
  move_pages(0, 1, &page, NULL, &status, 0);
  numa_migrate_pages(0, numa_all_nodes_ptr, numa_all_nodes_ptr);
  numa_move_pages(0, 1, &page, &target, &status, 0);
  numa_free(numa_realloc(page, PAGE, 2 * PAGE), 2 * PAGE);
  numa_free(numa_alloc_local(PAGE), PAGE);
  numa_free(numa_alloc_interleaved(PAGE), PAGE);
  numa_free(numa_alloc_onnode(3 * PAGE, 0), 3 * PAGE);
  return 0;
}

SITE static int bad_call(void) {
  return mbind(NULL, PAGE, MPOL_BIND, (unsigned long*)8, 64, 0) != -1 ||
         errno != EFAULT;
}

static void* volatile kept;

SITE static void local(void) { kept = touch(numa_alloc_local(MIB), MIB); }
SITE static void remote_freed(void) {
  numa_free(touch(numa_alloc_onnode(MIB, 1), MIB), MIB);
  kept = NULL;
}
SITE static void remote_half_used(void) {
  kept = touch(numa_alloc_onnode(4 * MIB, 1), 2 * MIB);
}
SITE static void interleaved(void) {
  kept = touch(numa_alloc_interleaved(32 * MIB), 32 * MIB);
}
SITE static void moved(void) {
  void* page = touch(numa_alloc_local(MIB), MIB);
  int target = 1;
  int status = -1;
  numa_move_pages(0, 1, &page, &target, &status, MPOL_MF_MOVE);
}
SITE static void spin(void) {
  for (volatile long i = 0; i < 20000000; ++i) {
  }
}

int main(int argc, char** argv) {
  if (numa_available() < 0) return 77;
  if (argc == 1) return every_call() || bad_call();
  if (strcmp(argv[1], "two-nodes") != 0 || numa_run_on_node(0) != 0) return 2;
  local();
  remote_freed();
  remote_half_used();
  interleaved();
  moved();
  if (numa_run_on_node(1) != 0) return 2;
  spin();
  return 0;
}
