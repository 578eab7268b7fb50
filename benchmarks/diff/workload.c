// Three stages of fixed work, with shares of 50, 30 and 20%. A stage that is
// named as the argument does more, by a tenth of the whole.
#include <stdint.h>
#include <string.h>

enum { kRounds = 4, kStepsAPercent = 120000 };

static volatile uint64_t state = 1;

#define STAGE(name, multiplier)                             \
  static __attribute__((noinline)) void name(int percent) { \
    uint64_t value = state;                                 \
    for (int i = 0; i < percent * kStepsAPercent; ++i) {    \
      value = (value ^ (value >> 29)) * (multiplier);       \
    }                                                       \
    state = value;                                          \
  }

STAGE(parse, 0x9e3779b97f4a7c15)
STAGE(solve, 0xbf58476d1ce4e5b9)
STAGE(render, 0x94d049bb133111eb)

int main(int argc, char** argv) {
  const char* slowed = argc > 1 ? argv[1] : "";
  for (int round = 0; round < kRounds; ++round) {
    parse(strcmp(slowed, "parse") == 0 ? 60 : 50);
    solve(strcmp(slowed, "solve") == 0 ? 40 : 30);
    render(strcmp(slowed, "render") == 0 ? 30 : 20);
  }
  return 0;
}
