// Built twice, with two names for its one function.
__attribute__((noipa)) static void WORK(void) {
  for (volatile int i = 0; i < 100000; ++i) {
  }
}

void work(void) {
  WORK();
  __asm__ volatile("");  // Not a tail call.
}
