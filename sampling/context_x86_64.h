#ifndef LIBPROF_SAMPLING_CONTEXT_X86_64_H_
#define LIBPROF_SAMPLING_CONTEXT_X86_64_H_

#include <ucontext.h>

namespace prof {

// Whether a signal arrived on the way back from a system call. The instruction
// leaves its return address in rcx and the flags in r11; to restart the call,
// the kernel steps back over it.
inline bool EndsSystemCall(const ucontext_t& context) {
  constexpr greg_t kInstructionBytes = 2;
  const greg_t* registers = context.uc_mcontext.gregs;
  const greg_t distance =
      static_cast<greg_t>(static_cast<unsigned long long>(registers[REG_RCX]) -
                          static_cast<unsigned long long>(registers[REG_RIP]));
  return registers[REG_R11] == registers[REG_EFL] &&
         (distance == 0 || distance == kInstructionBytes);
}

// Whether a signal may have arrived on the way back from a fault. A fault sets
// the resume flag, and so does an interrupt in a repeated string instruction.
inline bool MayEndFault(const ucontext_t& context) {
  constexpr greg_t kResumeFlag = 1 << 16;
  return (context.uc_mcontext.gregs[REG_EFL] & kResumeFlag) != 0;
}

}  // namespace prof

#endif  // LIBPROF_SAMPLING_CONTEXT_X86_64_H_
