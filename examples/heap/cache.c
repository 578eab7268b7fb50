// Two kinds of heap trouble: format_key churns, and remember never lets go.
//
//   prof run --heap -o cache.prof -- bazel-bin/examples/heap/cache
//   prof export cache.prof --format folded --metric alloc_bytes
//   prof export cache.prof --format folded --metric live_bytes
#include <stdio.h>
#include <stdlib.h>

enum { kKeyBytes = 1024, kRequests = 1000000 };

struct Entry {
  struct Entry* next;
  char key[56];
};

static struct Entry* cache;

__attribute__((noinline)) static char* format_key(int request) {
  char* key = malloc(kKeyBytes);
  if (key != NULL) snprintf(key, kKeyBytes, "request/%d", request);
  return key;
}

__attribute__((noinline)) static void remember(const char* key) {
  struct Entry* entry = malloc(sizeof *entry);
  if (entry == NULL) return;
  snprintf(entry->key, sizeof entry->key, "%.55s", key);
  entry->next = cache;
  cache = entry;
}

int main(void) {
  for (int request = 0; request < kRequests; ++request) {
    char* key = format_key(request);
    if (key != NULL) remember(key);
    free(key);
  }
  return cache == NULL;
}
