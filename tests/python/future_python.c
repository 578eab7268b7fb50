// Exports the names of a CPython that libprof cannot know, over garbage.
#include <time.h>

// NOLINTBEGIN(bugprone-reserved-identifier): they are CPython's.
const unsigned long Py_Version = 0x036300f0;
unsigned long _PyRuntime[64] = {1, 2, 3, 4, 5, 6, 7, 8};
unsigned long PyCode_Type[64];
// NOLINTEND(bugprone-reserved-identifier)

__attribute__((noinline)) void PyEval_SaveThread(void) {
  while (clock() < CLOCKS_PER_SEC / 10) continue;
}

int main(void) {
  PyEval_SaveThread();
  return 0;
}
