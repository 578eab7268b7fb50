// Work of known length, for check.sh: workload known|shared|cost.
#include <cuda_profiler_api.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "examples/cuda/busy.cuh"
#include "prof/cuda.hpp"

#define STAGE extern "C" __attribute__((noinline)) void

constexpr int kRounds = 10;
constexpr size_t kBytes = 1 << 20;

__global__ void Brief(long long length) { KeepDeviceBusy(length); }
__global__ void Lengthy(long long length) { KeepDeviceBusy(length); }

STAGE Prepare() { KEEP_HOST_BUSY(20 * kMillisecond); }

// The scopes are what explicit capture sees; the other two must ignore them.
STAGE RunStreams(const cudaStream_t* streams, void* device, const void* host) {
  {
    auto scope =
        prof::CudaScope::Copy(streams[0], kBytes, PROF_CUDA_HOST_TO_DEVICE);
    CHECK_CUDA(
        cudaMemcpyAsync(device, host, kBytes, cudaMemcpyDefault, streams[0]));
  }
  for (int i = 0; i < 2; ++i) {
    auto scope = prof::CudaScope::Kernel(streams[i], "Brief");
    Brief<<<1, 1, 0, streams[i]>>>(15 * kMillisecond);
  }
  {
    auto scope = prof::CudaScope::Kernel(streams[2], "Lengthy");
    Lengthy<<<1, 1, 0, streams[2]>>>(40 * kMillisecond);
  }
  auto wait = prof::CudaScope::DeviceWait();
  CHECK_CUDA(cudaDeviceSynchronize());
}

STAGE RunGraph(cudaGraphExec_t graph, cudaStream_t stream) {
  auto scope = prof::CudaScope::Kernel(stream, "graph");
  CHECK_CUDA(cudaGraphLaunch(graph, stream));
}

static cudaGraphExec_t CaptureGraph(cudaStream_t stream) {
  cudaGraph_t graph;
  cudaGraphExec_t runnable;
  CHECK_CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  for (int node = 0; node < 2; ++node) {
    auto scope = prof::CudaScope::Kernel(stream, "Brief");
    Brief<<<1, 1, 0, stream>>>(10 * kMillisecond);
  }
  CHECK_CUDA(cudaStreamEndCapture(stream, &graph));
  CHECK_CUDA(cudaGraphInstantiate(&runnable, graph, 0));
  return runnable;
}

static void Known() {
  cudaStream_t streams[3];
  void* device;
  void* host;
  for (cudaStream_t& stream : streams) CHECK_CUDA(cudaStreamCreate(&stream));
  CHECK_CUDA(cudaMalloc(&device, kBytes));
  CHECK_CUDA(cudaMallocHost(&host, kBytes));
  // The first launch of each loads it, which is no part of its length.
  Brief<<<1, 1>>>(0);
  Lengthy<<<1, 1>>>(0);
  cudaGraphExec_t graph = CaptureGraph(streams[0]);
  CHECK_CUDA(cudaGraphLaunch(graph, streams[0]));
  CHECK_CUDA(cudaDeviceSynchronize());

  CHECK_CUDA(cudaProfilerStart());
  for (int round = 0; round < kRounds; ++round) {
    Prepare();
    RunStreams(streams, device, host);
  }
  for (int round = 0; round < kRounds; ++round) RunGraph(graph, streams[0]);
  CHECK_CUDA(cudaStreamSynchronize(streams[0]));
  CHECK_CUDA(cudaProfilerStop());
}

// Never waits in CUDA, so all of the waiting is the victim's.
STAGE Hog(int to_victim, int from_victim) {
  char signal = 0;
  CHECK_CUDA(cudaFree(nullptr));
  if (read(from_victim, &signal, 1) != 1) exit(1);
  Lengthy<<<1, 1>>>(1000 * kMillisecond);
  if (write(to_victim, &signal, 1) != 1) exit(1);
  while (cudaStreamQuery(0) == cudaErrorNotReady) usleep(10000);
}

STAGE Victim(int to_hog, int from_hog) {
  char signal = 0;
  Brief<<<1, 1>>>(0);
  CHECK_CUDA(cudaDeviceSynchronize());
  if (write(to_hog, &signal, 1) != 1 || read(from_hog, &signal, 1) != 1)
    exit(1);
  for (int round = 0; round < 100; ++round) {
    Brief<<<1, 1>>>(10 * kMicrosecond);
    CHECK_CUDA(cudaDeviceSynchronize());
  }
}

static int Shared() {
  int to_hog[2];
  int to_victim[2];
  if (pipe(to_hog) != 0 || pipe(to_victim) != 0) return 1;
  const pid_t hog = fork();
  // With the other's ends closed, one that fails does not leave the other
  // waiting.
  close(hog == 0 ? to_hog[1] : to_victim[1]);
  if (hog == 0) {
    Hog(to_victim[1], to_hog[0]);
    return 0;
  }
  Victim(to_hog[1], to_victim[0]);
  int status = 1;
  return waitpid(hog, &status, 0) == hog && status == 0 ? 0 : 1;
}

// Prints the nanoseconds that a launch takes, in the fastest batch.
static void Cost() {
  constexpr int kBatch = 500;  // Fewer than fill the queue.
  long long best = -1;
  for (int batch = 0; batch < 20; ++batch) {
    const long long start = HostNow();
    for (int i = 0; i < kBatch; ++i) Brief<<<1, 1>>>(0);
    const long long elapsed = HostNow() - start;
    if (best < 0 || elapsed < best) best = elapsed;
    CHECK_CUDA(cudaDeviceSynchronize());
  }
  printf("%lld\n", best / kBatch);
}

int main(int argc, char** argv) {
  const char* const mode = argc == 2 ? argv[1] : "";
  if (strcmp(mode, "known") == 0) return Known(), 0;
  if (strcmp(mode, "cost") == 0) return Cost(), 0;
  if (strcmp(mode, "shared") == 0) return Shared();
  fputs("usage: workload known|shared|cost\n", stderr);
  return 2;
}
