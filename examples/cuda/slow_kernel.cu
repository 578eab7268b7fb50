// A solver with three overlapping streams. Advect has the most GPU time, but
// Reduce is what each step waits for.
#include "busy.cuh"

constexpr int kSteps = 25;

__global__ void Advect(long long length) { KeepDeviceBusy(length); }
__global__ void Reduce(long long length) { KeepDeviceBusy(length); }

__attribute__((noinline)) void Step(const cudaStream_t* streams) {
  Advect<<<8, 128, 0, streams[0]>>>(9 * kMillisecond);
  Advect<<<8, 128, 0, streams[1]>>>(9 * kMillisecond);
  Reduce<<<1, 32, 0, streams[2]>>>(16 * kMillisecond);  // The planted fault.
  CHECK_CUDA(cudaDeviceSynchronize());
}

int main() {
  cudaStream_t streams[3];
  for (cudaStream_t& stream : streams) CHECK_CUDA(cudaStreamCreate(&stream));
  for (int step = 0; step < kSteps; ++step) Step(streams);
}
