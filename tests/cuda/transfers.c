/* Makes every kind of copy and set, each of a size of its own. */
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>

enum { kBytes = 1 << 20, kPitch = 512 };

static void Check(int result, int line) {
  if (result == 0) return;
  (void)fprintf(stderr, "transfers.c:%d: error %d\n", line, result);
  abort();
}

#define OK(call) Check((int)(call), __LINE__)
#define SIZE ((size_t)__LINE__)
#define BOTH(function, ...)  \
  OK(function(__VA_ARGS__)); \
  OK(function##Async(__VA_ARGS__, stream))

static char pageable[kBytes];
static void* pinned;
static void* device;
static cudaArray_t array;
static cudaStream_t stream;

static void RuntimeTransfers(void) {
  const enum cudaMemcpyKind any = cudaMemcpyDefault;
  BOTH(cudaMemcpy, device, pageable, SIZE, cudaMemcpyHostToDevice);
  BOTH(cudaMemcpy, pinned, device, SIZE, any);
  BOTH(cudaMemcpy, device, device, SIZE, any);
  BOTH(cudaMemcpy, pinned, pageable, SIZE, any);
  BOTH(cudaMemcpy, device, pinned, 0, any);
  BOTH(cudaMemcpy2D, device, kPitch, pinned, kPitch, SIZE, 3, any);
  BOTH(cudaMemcpyToSymbol, &array, pinned, SIZE, 8, any);
  BOTH(cudaMemcpyFromSymbol, pageable, &array, SIZE, 8, any);
  BOTH(cudaMemcpyToArray, array, 1, 2, pinned, SIZE, any);
  BOTH(cudaMemcpyFromArray, pinned, array, 1, 2, SIZE, any);
  BOTH(cudaMemcpy2DToArray, array, 1, 2, pageable, kPitch, SIZE, 3, any);
  BOTH(cudaMemcpy2DFromArray, pinned, kPitch, array, 1, 2, SIZE, 3, any);
  OK(cudaMemcpyArrayToArray(array, 1, 2, array, 3, 4, SIZE, any));
  OK(cudaMemcpy2DArrayToArray(array, 1, 2, array, 3, 4, SIZE, 5, any));
  BOTH(cudaMemcpyPeer, device, 0, device, 1, SIZE);

  const struct cudaPitchedPtr on_device = {device, kPitch, kPitch, 8};
  const struct cudaPitchedPtr on_host = {pinned, kPitch, kPitch, 8};
  const struct cudaMemcpy3DParms down = {
      .srcPtr = on_device, .dstPtr = on_host, .extent = {SIZE, 2, 3}};
  const struct cudaMemcpy3DParms elements = {
      .srcPtr = on_host, .dstArray = array, .extent = {SIZE, 2, 3}};
  const struct cudaMemcpy3DPeerParms across = {
      .srcPtr = on_device, .dstPtr = on_device, .extent = {SIZE, 2, 3}};
  BOTH(cudaMemcpy3D, &down);
  BOTH(cudaMemcpy3D, &elements);
  BOTH(cudaMemcpy3DPeer, &across);
#if CUDA_VERSION >= 13000
  void* const to[] = {device, device};
  const void* const from[] = {pinned, pinned};
  const size_t sizes[] = {SIZE, 2 * SIZE};
  OK(cudaMemcpyBatchAsync(to, from, sizes, 2, NULL, NULL, 0, stream));
  const struct cudaMemcpy3DBatchOp box = {
      .src = {cudaMemcpyOperandTypePointer, {.ptr = {device}}},
      .dst = {cudaMemcpyOperandTypePointer, {.ptr = {pinned}}},
      .extent = {SIZE, 2, 3}};
  struct cudaMemcpy3DBatchOp boxes[] = {box, box};
  OK(cudaMemcpy3DBatchAsync(2, boxes, 0, stream));
#endif

  BOTH(cudaMemset, device, 7, SIZE);
  BOTH(cudaMemset2D, device, kPitch, 7, SIZE, 3);
  BOTH(cudaMemset3D, on_device, 7, (struct cudaExtent){SIZE, 2, 3});
}

static void DriverTransfers(void) {
  const CUdeviceptr pointer = (CUdeviceptr)device;
  CUarray elements = (CUarray)array;
  BOTH(cuMemcpy, pointer, (CUdeviceptr)pinned, SIZE);
  BOTH(cuMemcpyHtoD, pointer, pageable, SIZE);
  BOTH(cuMemcpyDtoH, pinned, pointer, SIZE);
  BOTH(cuMemcpyDtoD, pointer, pointer, SIZE);
  BOTH(cuMemcpyHtoA, elements, 1, pinned, SIZE);
  BOTH(cuMemcpyAtoH, pageable, elements, 1, SIZE);
  OK(cuMemcpyDtoA(elements, 1, pointer, SIZE));
  OK(cuMemcpyAtoD(pointer, elements, 1, SIZE));
  OK(cuMemcpyAtoA(elements, 1, elements, 2, SIZE));
  BOTH(cuMemcpyPeer, pointer, NULL, pointer, NULL, SIZE);

  const CUDA_MEMCPY2D flat = {.srcMemoryType = CU_MEMORYTYPE_HOST,
                              .srcHost = pinned,
                              .dstMemoryType = CU_MEMORYTYPE_ARRAY,
                              .WidthInBytes = SIZE,
                              .Height = 3};
  const CUDA_MEMCPY3D deep = {.srcMemoryType = CU_MEMORYTYPE_ARRAY,
                              .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                              .dstDevice = (CUdeviceptr)pinned,
                              .WidthInBytes = SIZE,
                              .Height = 2,
                              .Depth = 3};
  const CUDA_MEMCPY3D_PEER across = {.srcMemoryType = CU_MEMORYTYPE_ARRAY,
                                     .dstMemoryType = CU_MEMORYTYPE_ARRAY,
                                     .WidthInBytes = SIZE,
                                     .Height = 2,
                                     .Depth = 3};
  BOTH(cuMemcpy2D, &flat);
  OK(cuMemcpy2DUnaligned(&flat));
  BOTH(cuMemcpy3D, &deep);
  BOTH(cuMemcpy3DPeer, &across);
#if CUDA_VERSION >= 13000
  CUdeviceptr to[] = {(CUdeviceptr)pinned, (CUdeviceptr)pinned};
  CUdeviceptr from[] = {pointer, pointer};
  size_t sizes[] = {SIZE, 2 * SIZE};
  OK(cuMemcpyBatchAsync(to, from, sizes, 2, NULL, NULL, 0, stream));
  const CUDA_MEMCPY3D_BATCH_OP box = {
      .src = {CU_MEMCPY_OPERAND_TYPE_POINTER, {.ptr = {(CUdeviceptr)pinned}}},
      .dst = {CU_MEMCPY_OPERAND_TYPE_POINTER, {.ptr = {pointer}}},
      .extent = {SIZE, 2, 3}};
  CUDA_MEMCPY3D_BATCH_OP boxes[] = {box, box};
  OK(cuMemcpy3DBatchAsync(2, boxes, 0, stream));
#endif

  BOTH(cuMemsetD8, pointer, 7, SIZE);
  BOTH(cuMemsetD16, pointer, 7, SIZE);
  BOTH(cuMemsetD32, pointer, 7, SIZE);
  BOTH(cuMemsetD2D8, pointer, kPitch, 7, SIZE, 3);
  BOTH(cuMemsetD2D16, pointer, kPitch, 7, SIZE, 3);
  BOTH(cuMemsetD2D32, pointer, kPitch, 7, SIZE, 3);
}

void EveryTransfer(void) {
  const struct cudaChannelFormatDesc floats = {32, 32, 32, 32,
                                               cudaChannelFormatKindFloat};
  OK(cudaMallocHost(&pinned, kBytes));
  OK(cudaMalloc(&device, kBytes));
  OK(cudaMalloc3DArray(&array, &floats, (struct cudaExtent){kPitch, 8, 8}, 0));
  OK(cudaStreamCreate(&stream));
  RuntimeTransfers();
  DriverTransfers();
  OK(cudaDeviceSynchronize());
}
