// 64 distinct functions without frame pointers, each with its own frame size.
#include "benchmarks/unwind/chain.h"

#define LINK(name, next, bytes)                                            \
  __attribute__((noinline)) static double name(ChainEnd end, void* data) { \
    char locals[bytes];                                                    \
    const double result = next(end, data);                                 \
    __asm__ volatile("" : : "r"(locals) : "memory");                       \
    return result;                                                         \
  }
#define LINK4(name, next, bytes)       \
  LINK(name##a, next, bytes)           \
  LINK(name##b, name##a, (bytes) + 16) \
  LINK(name##c, name##b, (bytes) + 32) \
  LINK(name, name##c, (bytes) + 48)
#define LINK16(name, next)    \
  LINK4(name##w, next, 8)     \
  LINK4(name##x, name##w, 24) \
  LINK4(name##y, name##x, 72) \
  LINK4(name, name##y, 136)

static inline double End(ChainEnd end, void* data) { return end(data); }

LINK16(Link16, End)
LINK16(Link32, Link16)
LINK16(Link48, Link32)
LINK16(Link64, Link48)

double UnderChain(int frames, ChainEnd end, void* data) {
  return frames == 32 ? Link32(end, data) : Link64(end, data);
}
