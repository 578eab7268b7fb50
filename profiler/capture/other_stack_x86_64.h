#ifndef LIBPROF_PROFILER_CAPTURE_OTHER_STACK_X86_64_H_
#define LIBPROF_PROFILER_CAPTURE_OTHER_STACK_X86_64_H_

namespace prof {

// Calls `function` on the stack that ends at `top`, a multiple of 16.
void CallOnOtherStack(void* argument, void (*function)(void*),
                      void* top) asm("libprof_call_on_other_stack");

}  // namespace prof

#endif  // LIBPROF_PROFILER_CAPTURE_OTHER_STACK_X86_64_H_
