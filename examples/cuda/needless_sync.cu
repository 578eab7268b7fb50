// A video filter that waits for the GPU after each frame, only to check for
// errors, so that host and GPU never work at the same time.
#include "busy.cuh"

constexpr int kFrames = 50;

__global__ void Denoise(long long length) { KeepDeviceBusy(length); }

__attribute__((noinline)) void DecodeFrame() {
  KEEP_HOST_BUSY(2 * kMillisecond);
}

__attribute__((noinline)) void CheckForErrors() {
  CHECK_CUDA(cudaDeviceSynchronize());  // The planted fault.
}

int main() {
  cudaStream_t stream;
  CHECK_CUDA(cudaStreamCreate(&stream));
  for (int frame = 0; frame < kFrames; ++frame) {
    DecodeFrame();
    Denoise<<<128, 128, 0, stream>>>(8 * kMillisecond);
    if (frame + 1 < kFrames) CheckForErrors();
  }
  CHECK_CUDA(cudaStreamSynchronize(stream));
  CHECK_CUDA(cudaStreamDestroy(stream));
}
