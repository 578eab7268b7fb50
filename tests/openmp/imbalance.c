/* Two threads, of which one at a time works while the other waits for it. */
#include <time.h>

static volatile unsigned sink;

__attribute__((noinline)) static void Work(void) {
  struct timespec start;
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
  do {
    for (int i = 0; i < 200000; ++i) sink += i;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  } while ((now.tv_sec - start.tv_sec) * 1000000000 + now.tv_nsec -
               start.tv_nsec <
           100000000);
}

int omp_get_thread_num(void);

__attribute__((noinline)) static void AtABarrier(void) {
#pragma omp parallel num_threads(2)
  {
    if (omp_get_thread_num() == 1) Work();
#pragma omp barrier
    sink = 1;
  }
  sink = 2;
}

__attribute__((noinline)) static void AtTheRegionsEnd(void) {
#pragma omp parallel num_threads(2)
  if (omp_get_thread_num() == 1) Work();
  sink = 3;
}

int main(void) {
  AtABarrier();
  AtTheRegionsEnd();
  return 0;
}
