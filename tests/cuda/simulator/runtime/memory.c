/* Allocation, copies and fills. */
#include "internal.h"

enum { cudaMemoryTypeManaged = 3 }; /* the other types have the driver's numbers */

struct pointer_attributes {
  int type, device;
  const void *devicePointer, *hostPointer;
#if RUNTIME_MAJOR >= 13
  long reserved[8];
#endif
};

cudaError_t cudaMemGetInfo(size_t *available, size_t *total) {
  FORWARD(cuMemGetInfo_v2(available, total));
}

cudaError_t cudaMalloc(CUdeviceptr *address, size_t bytes) {
  *address = 0;
  FORWARD(bytes ? cuMemAlloc_v2(address, bytes) : CUDA_SUCCESS);
}

cudaError_t cudaMallocManaged(CUdeviceptr *address, size_t bytes, unsigned flags) {
  FORWARD(cuMemAllocManaged(address, bytes, flags));
}

cudaError_t cudaFree(CUdeviceptr address) {
  FORWARD(address ? cuMemFree_v2(address) : CUDA_SUCCESS);
}

cudaError_t cudaHostAlloc(void **address, size_t bytes, unsigned flags) {
  *address = NULL;
  FORWARD(bytes ? cuMemHostAlloc(address, bytes, flags) : CUDA_SUCCESS);
}

cudaError_t cudaMallocHost(void **address, size_t bytes) {
  return cudaHostAlloc(address, bytes, 0);
}

cudaError_t cudaFreeHost(void *address) {
  FORWARD(address ? cuMemFreeHost(address) : CUDA_SUCCESS);
}

cudaError_t cudaHostRegister(void *address, size_t bytes, unsigned flags) {
  FORWARD(cuMemHostRegister_v2(address, bytes, flags));
}

cudaError_t cudaHostUnregister(void *address) { FORWARD(cuMemHostUnregister(address)); }

cudaError_t cudaPointerGetAttributes(struct pointer_attributes *out, const void *address) {
  static const int wanted[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                               CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
  int type, managed, device;
  void *values[] = {&type, &managed, &device};
  CHECK(start());
  CHECK(cuPointerGetAttributes(3, wanted, values, (CUdeviceptr)address));
  *out = (struct pointer_attributes){
      .type = managed ? cudaMemoryTypeManaged : type,
      .device = device,
      .devicePointer = type ? address : NULL,
      .hostPointer = managed || type != CU_MEMORYTYPE_DEVICE ? address : NULL,
  };
  return CUDA_SUCCESS;
}

cudaError_t cudaMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, int direction,
                            CUstream stream) {
  (void)direction; /* the addresses tell */
  FORWARD(cuMemcpyAsync(to, from, bytes, stream));
}

cudaError_t cudaMemcpy(CUdeviceptr to, CUdeviceptr from, size_t bytes, int direction) {
  TRY(cudaMemcpyAsync(to, from, bytes, direction, NULL));
  return remember(cuStreamSynchronize(NULL));
}

cudaError_t cudaMemcpyPeerAsync(CUdeviceptr to, int to_device, CUdeviceptr from, int from_device,
                                size_t bytes, CUstream stream) {
  (void)to_device, (void)from_device;
  FORWARD(cuMemcpyAsync(to, from, bytes, stream));
}

cudaError_t cudaMemsetAsync(CUdeviceptr to, int value, size_t bytes, CUstream stream) {
  FORWARD(cuMemsetD8Async(to, (unsigned char)value, bytes, stream));
}

cudaError_t cudaMemset(CUdeviceptr to, int value, size_t bytes) {
  return cudaMemsetAsync(to, value, bytes, NULL);
}
