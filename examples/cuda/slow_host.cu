// A training loop whose GPU starves while the host prepares the next batch.
#include "busy.cuh"

constexpr int kSteps = 30;
constexpr size_t kBatchBytes = 4 << 20;

__global__ void Forward(long long length, float*) { KeepDeviceBusy(length); }
__global__ void Backward(long long length, float*) { KeepDeviceBusy(length); }

__attribute__((noinline)) void PrepareBatch(float* batch) {
  KEEP_HOST_BUSY(10 * kMillisecond);  // The planted fault.
  batch[0] = 1;
}

__attribute__((noinline)) void TrainStep(const float* batch, float* model) {
  CHECK_CUDA(cudaMemcpyAsync(model, batch, kBatchBytes, cudaMemcpyDefault));
  Forward<<<64, 256>>>(3 * kMillisecond, model);
  Backward<<<64, 256>>>(5 * kMillisecond, model);
  CHECK_CUDA(cudaGetLastError());
}

__attribute__((noinline)) void ReadLoss(const float* model, float* loss) {
  CHECK_CUDA(cudaMemcpyAsync(loss, model, sizeof *loss, cudaMemcpyDefault));
  CHECK_CUDA(cudaStreamSynchronize(0));
}

int main() {
  float* batch;
  float* loss;
  float* model;
  CHECK_CUDA(cudaMallocHost(&batch, kBatchBytes));
  CHECK_CUDA(cudaMallocHost(&loss, sizeof *loss));
  CHECK_CUDA(cudaMalloc(&model, kBatchBytes));
  for (int step = 0; step < kSteps; ++step) {
    PrepareBatch(batch);
    TrainStep(batch, model);
    ReadLoss(model, loss);
  }
  CHECK_CUDA(cudaFree(model));
  CHECK_CUDA(cudaFreeHost(loss));
  CHECK_CUDA(cudaFreeHost(batch));
}
