#ifndef LIBPROF_PROFILER_HOOKS_X86_64_H_
#define LIBPROF_PROFILER_HOOKS_X86_64_H_

#include <elf.h>

#include <cstdint>

namespace prof {

inline constexpr uint32_t kJumpSlotRelocation = R_X86_64_JUMP_SLOT;
inline constexpr uint32_t kGotRelocation = R_X86_64_GLOB_DAT;
inline constexpr uint32_t kPointerRelocation = R_X86_64_64;

inline void* ResolveIndirectFunction(void* resolver) {
  return reinterpret_cast<void* (*)()>(resolver)();
}

// dlopen and dlsym tell their caller by the return address. Each stub asks its
// router where to go, and jumps there with the stack as the host left it.
extern "C" {
void* libprof_dlopen_stub(const char* file, int mode);
void* libprof_dlsym_stub(void* handle, const char* symbol);
void* libprof_route_dlopen(const char* file, int mode, const void* caller);
void* libprof_route_dlsym(void* handle, const char* symbol, const void* caller);
}

}  // namespace prof

#endif  // LIBPROF_PROFILER_HOOKS_X86_64_H_
