// Allocates known amounts. `host SCENARIO ROUNDS`.
#include <malloc.h>
#include <pthread.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <initializer_list>
#include <new>

// A function that is a site of its own.
#define SITE extern "C" __attribute__((noinline))

namespace {

constexpr size_t kBlockBytes = 1024;
long rounds;
void* volatile seen;
char text[kBlockBytes];

template <typename T>
T* Use(T* block) {
  seen = block;
  return block;
}

struct Plain {
  char bytes[kBlockBytes];
};
struct alignas(256) Aligned {
  char bytes[kBlockBytes];
};

// Frees three blocks in four.
template <typename Allocate, typename Release>
[[gnu::always_inline]] inline void Repeat(Allocate allocate, Release release) {
  for (long i = 0; i < rounds; ++i) {
    auto* block = Use(allocate());
    if (i % 4 != 0) release(block);
  }
}

}  // namespace

SITE void by_malloc() {
  Repeat([] { return malloc(kBlockBytes); }, free);
}
SITE void by_calloc() {
  Repeat([] { return calloc(4, kBlockBytes / 4); }, free);
}
SITE void by_strdup() {
  Repeat([] { return strdup(text); }, free);
}
SITE void by_memalign() {
  Repeat([] { return memalign(64, kBlockBytes); }, free);
}
SITE void by_aligned_alloc() {
  Repeat([] { return aligned_alloc(64, kBlockBytes); }, free);
}
SITE void by_posix_memalign() {
  Repeat(
      [] {
        void* block = nullptr;
        return posix_memalign(&block, 64, kBlockBytes) == 0 ? block : nullptr;
      },
      free);
}
SITE void by_reallocarray() {
  Repeat([] { return reallocarray(nullptr, 4, kBlockBytes / 4); }, free);
}
SITE void by_new() {
  Repeat([] { return new Plain; }, [](Plain* block) { delete block; });
}
SITE void by_aligned_new() {
  Repeat([] { return new Aligned; }, [](Aligned* block) { delete block; });
}
SITE void by_nothrow_array() {
  Repeat([] { return new (std::nothrow) char[kBlockBytes]; },
         [](const char* block) { delete[] block; });
}
SITE void* before_realloc() { return Use(malloc(kBlockBytes / 2)); }
SITE void* by_realloc_of(void* block) {
  return Use(realloc(block, kBlockBytes));
}

// Failures allocate nothing, free nothing, and are the host's to see.
SITE bool failing() {
  volatile size_t huge = SIZE_MAX / 2;
  void* block = Use(malloc(100));
  errno = 0;
  if (Use(realloc(block, huge)) || Use(malloc(huge)) || errno != ENOMEM)
    return false;
  try {
    Use(new char[huge - 1]);
  } catch (const std::bad_alloc&) {
    return true;
  }
  return false;
}

// Each pair takes exactly a sixteenth of the default interval.
SITE void periodic_small() { free(Use(malloc(8 << 10))); }
SITE void periodic_large() { free(Use(malloc(24 << 10))); }
SITE void huge_block() {
  std::memset(Use(malloc(48 << 20)), 1, 48 << 20);
  seen = nullptr;
}
SITE void* keep_many() { return Use(malloc(64)); }
SITE void* short_thread(void*) { return Use(malloc(128 << 10)); }

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  rounds = std::atol(argv[2]);
  if (std::strcmp(argv[1], "entries") == 0) {
    std::memset(text, 'x', sizeof text - 1);
    for (auto* site : {by_malloc, by_calloc, by_strdup, by_memalign,
                       by_aligned_alloc, by_posix_memalign, by_reallocarray,
                       by_new, by_aligned_new, by_nothrow_array}) {
      site();
    }
    Repeat([] { return by_realloc_of(before_realloc()); }, free);
  } else if (std::strcmp(argv[1], "failing") == 0) {
    return failing() ? 0 : 1;
  } else if (std::strcmp(argv[1], "periodic") == 0) {
    for (long i = 0; i < rounds; ++i) {
      periodic_small();
      periodic_large();
    }
  } else if (std::strcmp(argv[1], "huge") == 0) {
    huge_block();
    usleep(600'000);
  } else if (std::strcmp(argv[1], "many") == 0) {
    for (long i = 0; i < rounds; ++i) keep_many();
  } else if (std::strcmp(argv[1], "threads") == 0) {
    for (long i = 0; i < rounds; ++i) {
      pthread_t thread;
      void* block = nullptr;
      pthread_create(&thread, nullptr, short_thread, nullptr);
      pthread_join(thread, &block);
      free(block);
    }
  }
  return 0;
}
