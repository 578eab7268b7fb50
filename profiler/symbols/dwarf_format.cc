#include "profiler/symbols/dwarf_format.h"

namespace prof {
int FormBytes(DwarfForm form, const DwarfEncoding& encoding) {
  using F = DwarfForm;
  switch (form) {
    case F::kFlagPresent:
    case F::kImplicitConst:
      return 0;
    case F::kData1:
    case F::kFlag:
    case F::kRef1:
    case F::kStrx1:
    case F::kAddrx1:
      return 1;
    case F::kData2:
    case F::kRef2:
    case F::kStrx2:
    case F::kAddrx2:
      return 2;
    case F::kStrx3:
    case F::kAddrx3:
      return 3;
    case F::kData4:
    case F::kRef4:
    case F::kRefSup4:
    case F::kStrx4:
    case F::kAddrx4:
      return 4;
    case F::kData8:
    case F::kRef8:
    case F::kRefSig8:
    case F::kRefSup8:
      return 8;
    case F::kData16:
      return 16;
    case F::kAddr:
      return encoding.address_bytes;
    case F::kRefAddr:
      return encoding.version == 2 ? encoding.address_bytes
                                   : encoding.offset_bytes;
    case F::kStrp:
    case F::kSecOffset:
    case F::kStrpSup:
    case F::kLineStrp:
    case F::kGnuRefAlt:
    case F::kGnuStrpAlt:
      return encoding.offset_bytes;
    default:
      return kVariableFormBytes;
  }
}

DwarfValue ReadValue(SectionCursor& cursor, DwarfForm form,
                     const DwarfEncoding& encoding) {
  using F = DwarfForm;
  if (form == F::kIndirect) form = static_cast<F>(cursor.Uleb());
  DwarfValue value{form, cursor.offset()};
  switch (form) {
    case F::kString:
      cursor.Text();
      break;
    case F::kData16:
      cursor.Skip(16);
      break;
    case F::kBlock1:
      cursor.Skip(cursor.Byte());
      break;
    case F::kBlock2:
      cursor.Skip(cursor.Read<uint16_t>());
      break;
    case F::kBlock4:
      cursor.Skip(cursor.Read<uint32_t>());
      break;
    case F::kBlock:
    case F::kExprloc:
      cursor.Skip(cursor.Uleb());
      break;
    case F::kSdata:
      value.number = cursor.Sleb();
      break;
    case F::kUdata:
    case F::kRefUdata:
    case F::kStrx:
    case F::kAddrx:
    case F::kLoclistx:
    case F::kRnglistx:
    case F::kGnuAddrIndex:
    case F::kGnuStrIndex:
      value.number = cursor.Uleb();
      break;
    default:
      if (const int bytes = FormBytes(form, encoding); bytes >= 0) {
        value.number = cursor.Unsigned(bytes);
      } else {
        cursor.Fail();
      }
  }
  return value;
}

uint64_t ReadUnitLength(SectionCursor& cursor, DwarfEncoding& encoding) {
  const uint32_t length = cursor.Read<uint32_t>();
  encoding.offset_bytes = length == UINT32_MAX ? 8 : 4;
  return length == UINT32_MAX ? cursor.Read<uint64_t>() : length;
}

}  // namespace prof
