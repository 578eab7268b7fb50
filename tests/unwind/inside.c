// Spends its time inside libprof.
#include <prof/prof.h>

#include "tests/unwind/spin.h"

FRAME void Annotate(double seconds) {
  for (double end = CpuSeconds() + seconds; CpuSeconds() < end;) {
    for (int i = 0; i < 1000; ++i) prof_range_pop();
  }
}

int main(void) {
  if (prof_start(NULL) != PROF_OK) return 1;
  Annotate(0.2);
  return prof_stop(NULL) != PROF_OK;
}
