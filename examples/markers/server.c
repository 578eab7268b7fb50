/* An annotated request loop.
 *
 *   prof run -o server.prof -- ./server
 *   prof report server.prof --range parse */
#define _DEFAULT_SOURCE
#include <pthread.h>
#include <stdint.h>
#include <unistd.h>

#include "prof/prof.h"

static volatile unsigned checksum;

static void Parse(int bytes) {
  prof_range_push("parse");
  for (int i = 0; i < bytes * 100; ++i) checksum += i;
  prof_range_pop();
}

/* The request began on the main thread, and ends here. */
static void* Reply(void* request) {
  prof_declare_state(
      PROF_DECLARE_STALLED); /* As if waiting for a free worker. */
  usleep(2000);
  prof_declare_state(PROF_DECLARE_NOTHING);
  prof_range_end(*(const uint64_t*)request);
  return NULL;
}

int main(void) {
  for (int i = 1; i <= 20; ++i) {
    prof_annotation annotation = prof_annotate("request");
    annotation.category = "http";
    annotation.type = PROF_VALUE_INT;
    annotation.value.as_int = i;
    uint64_t request = prof_range_begin(&annotation);

    prof_counter_set("request bytes", i * 1000);
    Parse(i * 1000);
    if (i % 10 == 0) prof_mark("cache flushed");

    pthread_t worker;
    if (pthread_create(&worker, NULL, Reply, &request) != 0) return 1;
    pthread_join(worker, NULL);
  }
  return 0;
}
