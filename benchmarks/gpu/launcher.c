/* Prints the CPU nanoseconds that a launch from a deep stack takes its thread.
 * With an argument, an empty tool subscribes to CUPTI first: what is left of
 * the cost under libprof is then libprof's own. */
#include <cuda.h>
#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <cupti_driver_cbid.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { kFrames = 32, kOuterFrames = 4, kBatch = 500, kBatches = 100 };
enum { kBufferBytes = 64 << 10 };

static CUfunction kernel;

static void Ignore(void* user, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                   const void* data) {
  (void)user, (void)domain, (void)id, (void)data;
}

static void Lend(uint8_t** buffer, size_t* bytes, size_t* records) {
  *buffer = malloc(kBufferBytes);
  *bytes = kBufferBytes;
  *records = 0;
}

static void TakeBack(CUcontext context, uint32_t stream, uint8_t* buffer,
                     size_t bytes, size_t used) {
  (void)context, (void)stream, (void)bytes, (void)used;
  free(buffer);
}

static void SubscribeEmptyTool(void) {
  CUpti_SubscriberHandle subscriber;
  cuptiSubscribe(&subscriber, Ignore, NULL);
  cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API,
                      CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel);
  cuptiActivityRegisterCallbacks(Lend, TakeBack);
  cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
}

static double CpuNs(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

/* NOLINTNEXTLINE(misc-no-recursion): it makes the deep stack. */
__attribute__((noinline)) static double LaunchBatch(int depth) {
  if (depth > 1) {
    const volatile double spent = LaunchBatch(depth - 1);
    return spent;
  }
  const double start = CpuNs();
  for (int i = 0; i < kBatch; ++i) {
    if (cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL)) abort();
  }
  return CpuNs() - start;
}

int main(int argc, char** argv) {
  (void)argv;
  CUcontext context;
  if (argc > 1) SubscribeEmptyTool();
  if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) ||
      cuCtxSetCurrent(context) || cuModuleGetFunction(&kernel, NULL, "empty")) {
    return 1;
  }
  double spent = 0;
  for (int batch = 0; batch < kBatches; ++batch) {
    spent += LaunchBatch(kFrames - kOuterFrames);
    cuCtxSynchronize();
    usleep(2000); /* To a rate that a real GPU could take. */
    if (argc > 1) cuptiActivityFlushAll(0);
  }
  printf("%f\n", spent / (kBatch * kBatches));
  return 0;
}
