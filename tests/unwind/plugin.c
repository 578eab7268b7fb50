// Built with several values of NAME and LOCAL_BYTES, so that one address has a
// different name and a different frame in each.
#include "tests/unwind/spin.h"

#ifndef NAME
#define NAME WorkInA
#define LOCAL_BYTES 200
#endif

FRAME static void NAME(double seconds) {
  char locals[LOCAL_BYTES];
  __asm__ volatile("" : : "r"(locals) : "memory");
  SPIN(seconds);
}

void Enter(double seconds) {
  NAME(seconds);
  NO_TAIL_CALL();
}
