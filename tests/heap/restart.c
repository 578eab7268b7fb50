// Records three times: coarsely, then one small allocation, then none.
#include <stdlib.h>

#include "prof/prof.h"

void* volatile seen;

static int record(const char* output, uint64_t interval, size_t bytes) {
  prof_options options = PROF_OPTIONS_INIT;
  options.output = output;
  options.heap = PROF_ON;
  options.heap_interval = interval;
  if (prof_start(&options) != PROF_OK) return 1;
  prof_range_push("step");
  if (bytes != 0) seen = malloc(bytes);
  prof_range_pop();
  return prof_stop(NULL) != PROF_OK;
}

int main(int argc, char** argv) {
  return argc != 3 || record(NULL, 1 << 30, 8) || record(argv[1], 1, 1) ||
         record(argv[2], 1, 0);
}
