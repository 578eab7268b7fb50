#ifndef LIBPROF_PROFILER_SYMBOLS_JUMPS_X86_64_H_
#define LIBPROF_PROFILER_SYMBOLS_JUMPS_X86_64_H_

#include <cstdint>
#include <optional>

#include "profiler/symbols/section.h"

namespace prof {

// Both decode the code at the cursor, which lies at `address`.

// The GOT slot through which a PLT stub jumps.
inline std::optional<uint64_t> SlotOfPltStub(SectionCursor code,
                                             uint64_t address) {
  const uint64_t start = code.offset();
  while (code.offset() - start < 12) {
    const uint8_t opcode = code.Byte();
    if (opcode == 0xf3) {  // endbr64
      code.Skip(3);
    } else if (opcode == 0x41) {  // mov $index, %r11d
      code.Skip(5);
    } else if (opcode == 0xff && code.Byte() == 0x25) {  // jmp *slot(%rip)
      const int64_t distance = code.Read<int32_t>();
      return address + (code.offset() - start) + distance;
    } else if (opcode != 0xf2) {  // bnd
      break;
    }
  }
  return std::nullopt;
}

// Where a function that is only a jump goes.
inline std::optional<uint64_t> TargetOfJump(SectionCursor code,
                                            uint64_t address) {
  const uint64_t start = code.offset();
  uint8_t opcode = code.Byte();
  if (opcode == 0xf3) {  // endbr64
    code.Skip(3);
    opcode = code.Byte();
  }
  if (opcode != 0xe9 && opcode != 0xeb) return std::nullopt;
  const int64_t distance =
      opcode == 0xe9 ? code.Read<int32_t>() : code.Read<int8_t>();
  return address + (code.offset() - start) + distance;
}

}  // namespace prof

#endif  // LIBPROF_PROFILER_SYMBOLS_JUMPS_X86_64_H_
