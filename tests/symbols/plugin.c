// Built twice, with two names for its one function.
#ifndef WORK
#define WORK first
#endif

__attribute__((noinline)) static void WORK(void) {
  for (volatile int i = 0; i < 100000; ++i) {
  }
}

void work(void) {
  WORK();
  __asm__ volatile("");  // Not a tail call.
}
