#include "profiler/unwind/dwarf_reader.h"

namespace prof {

uint64_t DwarfReader::Leb128(bool is_signed) {
  uint64_t value = 0;
  for (unsigned shift = 0; shift < 64;) {
    const uint8_t byte = Byte();
    value |= uint64_t{byte & 0x7fu} << shift;
    shift += 7;
    if (byte & 0x80) continue;
    if (is_signed && (byte & 0x40) && shift < 64)
      value |= ~uint64_t{0} << shift;
    return value;
  }
  return Fail();
}

uint64_t DwarfReader::Pointer(uint8_t encoding) {
  constexpr uint8_t kBaseMask = 0x70, kPcRelative = 0x10;
  const uint8_t relative_to = encoding & kBaseMask;
  if (relative_to > kPcRelative) return Fail();
  const uint64_t base = relative_to == kPcRelative ? address() : 0;
  switch (encoding & 0x0f) {
    case 0x0:  // absptr
    case 0x4:  // udata8
    case 0xc:  // sdata8
      return base + Fixed<uint64_t>();
    case 0x1:
      return base + Unsigned();
    case 0x2:
      return base + Fixed<uint16_t>();
    case 0x3:
      return base + Fixed<uint32_t>();
    case 0x9:
      return base + Signed();
    case 0xa:
      return base + Fixed<int16_t>();
    case 0xb:
      return base + Fixed<int32_t>();
    default:
      return Fail();
  }
}

}  // namespace prof
