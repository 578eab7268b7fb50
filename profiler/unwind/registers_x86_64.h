#ifndef LIBPROF_PROFILER_UNWIND_REGISTERS_X86_64_H_
#define LIBPROF_PROFILER_UNWIND_REGISTERS_X86_64_H_

#include <ucontext.h>

#include <cstdint>

namespace prof {

// DWARF's numbers for the registers that the unwinder treats specially.
inline constexpr unsigned kFramePointer = 6;
inline constexpr unsigned kStackPointer = 7;
inline constexpr unsigned kProgramCounter = 16;
inline constexpr unsigned kRegisterCount = 17;

// rbx, rbp and r12 to r15: a call leaves them as they were.
inline constexpr uint32_t kCalleeSavedRegisters = 0xf048;

// User addresses have this many bits, unless a program asks for more.
inline constexpr unsigned kAddressBits = 47;
inline constexpr uint64_t kPageBytes = 4096;

// The registers that nearly all steps of a walk can do with.
struct FrameRegisters {
  static FrameRegisters Of(const ucontext_t& context) {
    const auto get = [&](int slot) {
      return static_cast<uint64_t>(context.uc_mcontext.gregs[slot]);
    };
    return {get(REG_RIP), get(REG_RSP), get(REG_RBP)};
  }

  uint64_t pc, sp, fp;
};

// The registers of one frame, of which only some may be known.
class Registers {
 public:
  Registers() = default;
  Registers(uint64_t pc, uint64_t sp) {
    Set(kProgramCounter, pc);
    Set(kStackPointer, sp);
  }
  explicit Registers(const ucontext_t& context) {
    static constexpr uint8_t kSlots[kRegisterCount] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
        REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
        REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    for (unsigned i = 0; i < kRegisterCount; ++i) {
      values_[i] = context.uc_mcontext.gregs[kSlots[i]];
    }
    known_ = (1u << kRegisterCount) - 1;
  }

  bool Has(uint64_t number) const {
    return number < kRegisterCount && (known_ >> number & 1) != 0;
  }
  // 0 if it is not known.
  uint64_t Get(uint64_t number) const {
    return Has(number) ? values_[number] : 0;
  }
  void Set(unsigned number, uint64_t value) {
    values_[number] = value;
    known_ |= 1u << number;
  }
  void Clear() { known_ = 0; }

 private:
  uint64_t values_[kRegisterCount] = {};
  uint32_t known_ = 0;
};

}  // namespace prof

#endif  // LIBPROF_PROFILER_UNWIND_REGISTERS_X86_64_H_
