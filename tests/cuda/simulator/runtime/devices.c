/* Initialization, the current device and device properties. */
#include <stdio.h>
#include <string.h>

#include "internal.h"

enum { RUNTIME_VERSION = RUNTIME_MAJOR * 1000, IS_12 = RUNTIME_MAJOR == 12 };

/* CUDA 12's or 13's cudaDeviceProp, with the fields that stay zero left unnamed. */
struct properties {
  char name[256];
  unsigned char uuid[16];
  char unused_0[16];
  size_t totalGlobalMem, sharedMemPerBlock;
  int regsPerBlock, warpSize;
  size_t memPitch;
  int maxThreadsPerBlock, maxThreadsDim[3], maxGridSize[3];
  size_t totalConstMem;
  int major, minor;
  char unused_1[IS_12 ? 20 : 16];
  int multiProcessorCount;
  char unused_2[IS_12 ? 192 : 180];
  int pciBusID;
  char unused_3[IS_12 ? 36 : 32];
  int maxThreadsPerMultiProcessor;
  char unused_4[IS_12 ? 404 : 400];
};
_Static_assert(sizeof(struct properties) == (IS_12 ? 1032 : 1008), "the size of cudaDeviceProp");

cudaError_t start(void) {
  int version;
  TRY(cuDriverGetVersion(&version));
  return version < RUNTIME_VERSION ? cudaErrorInsufficientDriver : cuInit(0);
}

cudaError_t cudaSetDevice(int device) {
  CUcontext context;
  CHECK(start());
  CHECK(cuDevicePrimaryCtxRetain(&context, device));
  return remember(cuCtxSetCurrent(context));
}

cudaError_t start_context(void) {
  CUcontext context;
  TRY(start());
  TRY(cuCtxGetCurrent(&context));
  return context ? CUDA_SUCCESS : cudaSetDevice(0);
}

cudaError_t cudaGetDevice(int *device) {
  CHECK(start());
  if (cuCtxGetDevice(device)) *device = 0;
  return CUDA_SUCCESS;
}

cudaError_t cudaDriverGetVersion(int *version) { return remember(cuDriverGetVersion(version)); }

cudaError_t cudaRuntimeGetVersion(int *version) {
  *version = RUNTIME_VERSION;
  return CUDA_SUCCESS;
}

cudaError_t cudaGetDeviceCount(int *count) {
  CHECK(start());
  return remember(cuDeviceGetCount(count));
}

cudaError_t cudaDeviceGetAttribute(int *value, int attribute, int device) {
  CHECK(start());
  return remember(cuDeviceGetAttribute(value, attribute, device));
}

cudaError_t cudaGetDeviceProperties(struct properties *properties, int device) {
  CHECK(start());
  CHECK(cuDeviceGet(&device, device));
  struct gpu gpu = machine_gpu(device);
  *properties = (struct properties){
      .totalGlobalMem = gpu.memory,
      .sharedMemPerBlock = 48 << 10,
      .regsPerBlock = 1 << 16,
      .warpSize = 32,
      .maxThreadsPerBlock = 1024,
      .maxThreadsDim = {1024, 1024, 64},
      .maxGridSize = {INT32_MAX, 65535, 65535},
      .major = gpu.major,
      .minor = gpu.minor,
      .multiProcessorCount = 4,
      .pciBusID = gpu.pci_bus,
      .maxThreadsPerMultiProcessor = 2048,
  };
  snprintf(properties->name, sizeof properties->name, "%s", gpu.name);
  memcpy(properties->uuid, gpu.uuid, sizeof gpu.uuid);
  return CUDA_SUCCESS;
}

/* CUDA 12's name for it. */
cudaError_t cudaGetDeviceProperties_v2(struct properties *properties, int device) {
  return cudaGetDeviceProperties(properties, device);
}

cudaError_t cudaDeviceCanAccessPeer(int *can, int device, int peer) {
  CHECK(start());
  CHECK(cuDeviceGet(&device, device));
  CHECK(cuDeviceGet(&peer, peer));
  *can = 0;
  return CUDA_SUCCESS;
}

cudaError_t cudaDeviceSynchronize(void) { FORWARD(cuCtxSynchronize()); }
