#ifndef LIBPROF_PROFILER_UNWIND_SYSTEM_X86_64_H_
#define LIBPROF_PROFILER_UNWIND_SYSTEM_X86_64_H_

#include <sys/syscall.h>

#include <cerrno>
#include <cstdint>

namespace prof {

// Returns -errno on failure, and leaves errno alone. No hook or sanitizer sees
// it, and it is not a cancellation point.
inline int64_t RawSyscall(int64_t number, uint64_t a = 0, uint64_t b = 0,
                          uint64_t c = 0, uint64_t d = 0) {
  register uint64_t r10 asm("r10") = d;
  asm volatile("syscall"
               : "+a"(number)
               : "D"(a), "S"(b), "d"(c), "r"(r10)
               : "rcx", "r11", "memory");
  return number;
}

// Whether the page of `address` can be read just now. The kernel copies a
// signal mask before it looks at what to do with it, and sandboxes allow this
// call, which libc itself depends on.
inline bool PageIsReadable(uint64_t address) {
  const uint64_t aligned = address & ~uint64_t{7};
  return aligned != 0 &&
         RawSyscall(SYS_rt_sigprocmask, ~uint64_t{0}, aligned, 0, 8) == -EINVAL;
}

// The calling thread's control block, which is also its pthread_t. libc puts it
// at the top of the stack of every thread but the first.
inline uint64_t ThreadPointer() {
  uint64_t pointer;
  asm("mov %%fs:0, %0" : "=r"(pointer));
  return pointer;
}

}  // namespace prof

#endif  // LIBPROF_PROFILER_UNWIND_SYSTEM_X86_64_H_
