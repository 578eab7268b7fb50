// A host with its own Abseil, libunwind and allocator, and inline functions of
// the standard library that libprof has too.
#include <absl/container/flat_hash_map.h>
#include <absl/status/status.h>
#include <absl/strings/str_cat.h>
#include <jemalloc/jemalloc.h>
#include <libunwind.h>
#include <prof/prof.h>

#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <stdexcept>
#include <string>

namespace {

void Require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "%s (%s)\n", what, prof_last_error());
  std::exit(1);
}

void UseEverything() {
  absl::flat_hash_map<std::string, int> map;
  for (int i = 0; i < 100; ++i) map[absl::StrCat(i, std::string(50, 'x'))] = i;
  Require(map.size() == 100, "the host's Abseil miscounts");
  void* frames[8];
  Require(unw_backtrace(frames, 8) >= 2, "the host's libunwind sees no frames");
  try {
    throw std::runtime_error(absl::NotFoundError("x").ToString());
  } catch (const std::runtime_error& error) {
    Require(error.what() == std::string("NOT_FOUND: x"), "a wrong exception");
  }
  void* const block = std::malloc(100);
  Require(sallocx(block, 0) >= 100, "malloc is not the host's");
  std::free(block);
}

}  // namespace

int main() {
  prof_options options = PROF_OPTIONS_INIT;
  options.heap = PROF_ON;
  options.heap_interval = 64 << 10;
  Require(prof_start(&options) == PROF_OK, "no start");
  const std::clock_t end = std::clock() + CLOCKS_PER_SEC / 10;
  while (std::clock() < end) UseEverything();
  prof_profile* profile = nullptr;
  Require(prof_stop(&profile) == PROF_OK, "no stop");
  for (const char* metric : {"cpu", "alloc_bytes"}) {
    prof_query query = prof_query_of(metric);
    query.function = "UseEverything";
    int64_t total = 0;
    prof_profile_total(profile, &query, &total);
    Require(total > 0, metric);
  }
  prof_profile_free(profile);
}
