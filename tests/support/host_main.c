#include "tests/support/host.h"

enum { kMaxScenarios = 128 };

static struct {
  const char* name;
  void (*run)(char** argv);
} scenarios[kMaxScenarios];
static int scenario_count;

void add_scenario(const char* name, void (*run)(char** argv)) {
  CHECK(scenario_count < kMaxScenarios);
  scenarios[scenario_count].name = name;
  scenarios[scenario_count++].run = run;
}

int main(int argc, char** argv) {
  for (int i = 0; argc > 1 && i < scenario_count; ++i) {
    if (strcmp(scenarios[i].name, argv[1]) != 0) continue;
    scenarios[i].run(argv + 2);
    return 0;
  }
  fprintf(stderr, "no such scenario\n");
  return 2;
}
