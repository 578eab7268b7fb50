#ifndef LIBPROF_PROFILER_CAPTURE_PROCESS_MEMORY_H_
#define LIBPROF_PROFILER_CAPTURE_PROCESS_MEMORY_H_

#include <cstdint>

#include "profiler/unwind/memory.h"
#include "profiler/unwind/registers_x86_64.h"

namespace prof {

// Ways to read this process that do not fault. None uses process_vm_readv, for
// which a sandbox may kill the process.

// Learns where the first thread's stack may lie. Call before any capture.
void LocateFirstStack();
// Whether only the process's arguments lie above `sp`. Signal-safe.
bool IsTopOfFirstStack(uint64_t sp);

// The part of the first or the calling thread's own stack that is known to be
// there. Empty unless it holds `address`. Signal-safe.
Memory::Window LastingStackAround(uint64_t address);

// The whole pages around these bytes, or none if one of them cannot be read.
// Signal-safe.
Memory::Window ProbePages(uint64_t address, uint64_t size);

// The stacks that the calling thread is running on, in place. The thread's own
// costs no system call once it has been seen this deep; a fiber's or an
// alternate one costs one a page. Signal-safe.
class OwnStackMemory final : public Memory {
 public:
  explicit OwnStackMemory(uint64_t sp);

 private:
  bool MoveWindow(uint64_t address, uint64_t size) override;
};

// Memory that no other thread unmaps meanwhile, in place. Costs a system call a
// page. Signal-safe.
class ProbedMemory final : public Memory {
 public:
  ProbedMemory() = default;
  // The page of `known` needs no probe.
  explicit ProbedMemory(const void* known);

 private:
  static constexpr uint64_t kRemembered = 16;

  bool MoveWindow(uint64_t address, uint64_t size) override;

  uint64_t readable_pages_[kRemembered] = {};
};

// Any memory, which the kernel copies through a pipe, so that it may be
// unmapped at any moment. Each thread that uses one keeps a pipe until it ends.
// A view has at most a page, and lasts until the next read.
class CopiedMemory final : public Memory {
 public:
  CopiedMemory() {}  // Leaves the copies uninitialised.

 private:
  // A walk goes up its stack, but an interpreter's frames, code and names lie
  // on several pages by turns.
  static constexpr int kCopies = 8;

  bool MoveWindow(uint64_t address, uint64_t size) override;

  Window windows_[kCopies];
  int next_ = 0;
  uint8_t copies_[kCopies][2 * kPageBytes];
};

}  // namespace prof

#endif  // LIBPROF_PROFILER_CAPTURE_PROCESS_MEMORY_H_
