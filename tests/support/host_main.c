#include "tests/support/host.h"

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names. */
extern const struct scenario __start_scenarios[], __stop_scenarios[];
/* NOLINTEND(bugprone-reserved-identifier) */

int main(int argc, char** argv) {
  for (const struct scenario* each = __start_scenarios;
       argc > 1 && each < __stop_scenarios; ++each) {
    if (strcmp(each->name, argv[1]) != 0) continue;
    each->run(argv + 2);
    return 0;
  }
  fprintf(stderr, "no such scenario\n");
  return 2;
}
