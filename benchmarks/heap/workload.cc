// Allocation-bound work. Prints the CPU milliseconds that it took.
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
  if (argc != 3) return 2;
  const std::clock_t start = std::clock();
  (std::strcmp(argv[1], "pairs") == 0 ? Pairs : Documents)(std::atoi(argv[2]));
  std::printf("ms=%f\n",
              1e3 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
}
