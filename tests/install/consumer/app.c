/* Profiles itself, and exits with 0 only if its busy line ranks first. */
#include <prof/prof.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

static volatile unsigned sink;

__attribute__((noinline)) static void BusyLoop(void) {
  const clock_t end = clock() + CLOCKS_PER_SEC / 20;
  while (clock() < end) {
    for (unsigned i = 0; i < 100000; ++i) sink += i;
  }
}

static int Fail(const char* what) {
  fprintf(stderr, "%s: %s\n", what, prof_last_error());
  return 1;
}

int main(void) {
  prof_profile* profile = NULL;
  if (prof_start(NULL) != PROF_OK) return Fail("prof_start");
  prof_range_push("work");
  BusyLoop();
  prof_range_pop();
  if (prof_stop(&profile) != PROF_OK) return Fail("prof_stop");

  prof_query query = prof_query_of("cpu");
  query.scope = "work";
  prof_site top[1];
  if (prof_profile_sites(profile, &query, PROF_ROWS(top)) < 1) {
    return Fail("no sites");
  }
  printf("%s at %s:%d\n", top->function, top->file, top->line);
  const int found = strstr(top->function, "BusyLoop") != NULL &&
                    strstr(top->file, "app.c") != NULL && top->line > 0;
  prof_profile_free(profile);
  return found ? 0 : 1;
}
