#include <cstddef>
#include <cstdint>
#include <utility>

#include "profiler/symbols/module_symbols.h"

// Names addresses all over the code of an ELF file.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  auto file =
      prof::ElfFile::FromMemory({reinterpret_cast<const char*>(data), size});
  if (!file.ok()) return 0;
  prof::Addresses addresses;
  for (uint64_t address = 0x100; address < 0x800; address += 13) {
    addresses.push_back(address);
  }
  // As the vDSO, which takes every step that other modules do, and one more.
  prof::ReadModuleSymbols({*std::move(file)}, prof::kVdsoModulePath, addresses);
  return 0;
}
