// `host` spends its time reading the clock. `host PLUGIN COMMAND` spends it in
// the plugin, and then runs the shell command.
#include <dlfcn.h>
#include <stdlib.h>
#include <time.h>

__attribute__((noinline)) static void read_clock(void) {
  struct timespec now;
  for (int i = 0; i < 10000; ++i) clock_gettime(CLOCK_MONOTONIC, &now);
}

int main(int argc, char** argv) {
  void (*work)(void) = read_clock;
  if (argc == 3) *(void**)&work = dlsym(dlopen(argv[1], RTLD_NOW), "work");
  while (clock() < CLOCKS_PER_SEC / 5) work();
  return argc == 3 && system(argv[2]) != 0;
}
