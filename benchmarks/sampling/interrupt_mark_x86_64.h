/* Tells the kernel's interrupts from a hypervisor's. The return from an
 * interrupt clears the low bits of a null segment selector, which 64-bit code
 * never uses; a hypervisor restores them. Not every processor clears them. */
#ifndef LIBPROF_BENCHMARKS_SAMPLING_INTERRUPT_MARK_X86_64_H_
#define LIBPROF_BENCHMARKS_SAMPLING_INTERRUPT_MARK_X86_64_H_

#include <stdbool.h>

static inline void set_interrupt_mark(void) {
  __asm__ volatile("mov %0, %%es" : : "r"(1));
}

static inline bool has_interrupt_mark(void) {
  unsigned selector;
  __asm__ volatile("mov %%es, %0" : "=r"(selector));
  return selector != 0;
}

#endif /* LIBPROF_BENCHMARKS_SAMPLING_INTERRUPT_MARK_X86_64_H_ */
