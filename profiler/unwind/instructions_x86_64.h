#ifndef LIBPROF_PROFILER_UNWIND_INSTRUCTIONS_X86_64_H_
#define LIBPROF_PROFILER_UNWIND_INSTRUCTIONS_X86_64_H_

#include <cstdint>
#include <optional>

#include "profiler/unwind/memory.h"

namespace prof {

// What machine code tells where unwind tables are silent. All are signal-safe.

// How far above the stack pointer the return address lies, if `pc` is the next
// instruction of a stub that linkers and libc leave without tables.
std::optional<uint32_t> ReturnAddressOffsetInStub(Memory& image, uint64_t pc);

// Whether Boost.Context made up `return_address` as the end of a fiber.
bool IsBoostFiberExit(Memory& image, uint64_t return_address);

struct CallInstruction {
  enum Kind : uint8_t {
    kNone,
    kDirect,       // `operand` is the target.
    kThroughSlot,  // The target is stored at `operand`.
    kComputed,
  };
  Kind kind = kNone;
  uint64_t operand = 0;
};

// The call that would push `return_address`.
CallInstruction CallBefore(Memory& image, uint64_t return_address);

// Where the PLT stub at `address` keeps its target; 0 if it is no such stub.
uint64_t SlotOfStub(Memory& image, uint64_t address);

// The bytes that a function with a frame pointer seems to have reserved for
// locals by the time it is at `pc`.
uint32_t GuessLocalBytes(Memory& image, uint64_t function, uint64_t pc);

}  // namespace prof

#endif  // LIBPROF_PROFILER_UNWIND_INSTRUCTIONS_X86_64_H_
