// Allocation-bound work: a step for each byte of input. Prints the CPU time of
// an allocation.
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <map>
#include <string>
#include <vector>

namespace {

void* volatile seen;

// Builds and drops small documents: three blocks for each short field.
void Documents(int rounds) {
  for (int round = 0; round < rounds / 48; ++round) {
    std::map<int, std::vector<std::string>> document;
    for (int field = 0; field < 16; ++field) {
      document[field].emplace_back(20 + (round + field) % 100, 'x');
    }
    seen = &document;
  }
}

// The worst case: nothing but the allocator's fastest path.
void Pairs(int rounds) {
  for (int round = 0; round < rounds; ++round) {
    void* block = std::malloc(16 + round % 128);
    seen = block;
    std::free(block);
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  constexpr int kStepAllocations = 48'000;
  const auto work = std::strcmp(argv[1], "pairs") == 0 ? Pairs : Documents;
  const std::clock_t start = std::clock();
  double allocations = 0;
  for (char byte; read(STDIN_FILENO, &byte, 1) == 1;) {
    work(kStepAllocations);
    allocations += kStepAllocations;
  }
  std::printf("ns=%f\n", 1e9 * static_cast<double>(std::clock() - start) /
                             CLOCKS_PER_SEC / allocations);
}
