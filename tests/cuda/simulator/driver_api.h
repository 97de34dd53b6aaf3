/* The simulated part of the CUDA driver API, under the names that libcuda.so.1 exports. */
#ifndef DRIVER_API_H
#define DRIVER_API_H

#include <stddef.h>
#include <stdint.h>

/* The runtime uses the same numbers: number, driver's name, runtime's name, description. */
#define CUDA_ERRORS(X)                                                                          \
  X(1, INVALID_VALUE, InvalidValue, "invalid argument")                                         \
  X(2, OUT_OF_MEMORY, MemoryAllocation, "out of memory")                                        \
  X(3, NOT_INITIALIZED, InitializationError, "initialization error")                            \
  X(4, DEINITIALIZED, CudartUnloading, "driver shutting down")                                  \
  X(34, STUB_LIBRARY, StubLibrary, "CUDA driver is a stub library")                             \
  X(100, NO_DEVICE, NoDevice, "no CUDA-capable device is detected")                             \
  X(101, INVALID_DEVICE, InvalidDevice, "invalid device ordinal")                               \
  X(201, INVALID_CONTEXT, DeviceUninitialized, "invalid device context")                        \
  X(209, NO_BINARY_FOR_GPU, NoKernelImageForDevice,                                             \
    "no kernel image is available for execution on the device")                                 \
  X(400, INVALID_HANDLE, InvalidResourceHandle, "invalid resource handle")                      \
  X(401, ILLEGAL_STATE, IllegalState, "the operation cannot be performed in the present state") \
  X(600, NOT_READY, NotReady, "device not ready")                                               \
  X(700, ILLEGAL_ADDRESS, IllegalAddress, "an illegal memory access was encountered")           \
  X(710, ASSERT, Assert, "device-side assert triggered")                                        \
  X(801, NOT_SUPPORTED, NotSupported, "operation not supported by the simulated driver")        \
  X(803, SYSTEM_DRIVER_MISMATCH, SystemDriverMismatch,                                          \
    "system has unsupported display driver / cuda driver combination")                          \
  X(900, STREAM_CAPTURE_UNSUPPORTED, StreamCaptureUnsupported,                                  \
    "operation not permitted when stream is capturing")                                         \
  X(901, STREAM_CAPTURE_INVALIDATED, StreamCaptureInvalidated,                                  \
    "operation failed due to a previous error during capture")                                  \
  X(902, STREAM_CAPTURE_MERGE, StreamCaptureMerge,                                              \
    "operation would merge separate capture sequences")                                         \
  X(903, STREAM_CAPTURE_UNMATCHED, StreamCaptureUnmatched,                                      \
    "capture was not ended in the same stream as it began")                                     \
  X(904, STREAM_CAPTURE_UNJOINED, StreamCaptureUnjoined, "capturing stream has unjoined work")  \
  X(905, STREAM_CAPTURE_ISOLATION, StreamCaptureIsolation,                                      \
    "dependency created on uncaptured work in another stream")                                  \
  X(906, STREAM_CAPTURE_IMPLICIT, StreamCaptureImplicit,                                        \
    "operation would make the legacy stream depend on a capturing stream")                      \
  X(907, CAPTURED_EVENT, CapturedEvent,                                                         \
    "operation not permitted on an event last recorded in a capturing stream")                  \
  X(908, STREAM_CAPTURE_WRONG_THREAD, StreamCaptureWrongThread,                                 \
    "attempt to terminate a capture sequence from another thread")

#define AS_ENUMERATOR(number, driver_name, runtime_name, text) CUDA_ERROR_##driver_name = number,
enum { CUDA_SUCCESS = 0, CUDA_ERRORS(AS_ENUMERATOR) };

/* Returns from the calling function if `call` fails. */
#define TRY(call)                \
  do {                           \
    int status_ = (call);        \
    if (status_) return status_; \
  } while (0)

enum { CU_STREAM_NON_BLOCKING = 1 };
enum {
  CU_STREAM_CAPTURE_MODE_GLOBAL,
  CU_STREAM_CAPTURE_MODE_THREAD_LOCAL,
  CU_STREAM_CAPTURE_MODE_RELAXED
};
enum {
  CU_STREAM_CAPTURE_STATUS_NONE,
  CU_STREAM_CAPTURE_STATUS_ACTIVE,
  CU_STREAM_CAPTURE_STATUS_INVALIDATED
};
enum { CU_MEMORYTYPE_HOST = 1, CU_MEMORYTYPE_DEVICE = 2 };
enum {
  CU_POINTER_ATTRIBUTE_MEMORY_TYPE = 2,
  CU_POINTER_ATTRIBUTE_IS_MANAGED = 8,
  CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL = 9,
};

typedef int CUresult;
typedef uintptr_t CUdeviceptr;
typedef struct context *CUcontext;
typedef void *CUstream;
typedef void *CUevent;
typedef struct graph *CUgraph;

CUresult cuGetErrorName(CUresult error, const char **name);
CUresult cuGetErrorString(CUresult error, const char **text);
CUresult cuDriverGetVersion(int *version);
CUresult cuInit(unsigned flags);

CUresult cuDeviceGetCount(int *count);
CUresult cuDeviceGet(int *device, int ordinal);
CUresult cuDeviceGetName(char *name, int capacity, int device);
CUresult cuDeviceGetUuid_v2(unsigned char *uuid, int device);
CUresult cuDeviceTotalMem_v2(size_t *bytes, int device);
CUresult cuDeviceGetAttribute(int *value, int attribute, int device);

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, int device);
CUresult cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active);
CUresult cuCtxGetCurrent(CUcontext *context);
CUresult cuCtxSetCurrent(CUcontext context);
CUresult cuCtxPushCurrent_v2(CUcontext context);
CUresult cuCtxPopCurrent_v2(CUcontext *context);
CUresult cuCtxGetDevice(int *device);
CUresult cuCtxSynchronize(void);

CUresult cuMemGetInfo_v2(size_t *available, size_t *total);
CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t bytes);
CUresult cuMemAllocManaged(CUdeviceptr *address, size_t bytes, unsigned flags);
CUresult cuMemHostAlloc(void **address, size_t bytes, unsigned flags);
CUresult cuMemHostRegister_v2(void *address, size_t bytes, unsigned flags);
CUresult cuMemFree_v2(CUdeviceptr address);
CUresult cuMemFreeHost(void *address);
CUresult cuMemHostUnregister(void *address);
CUresult cuPointerGetAttributes(unsigned count, const int *attributes, void **values,
                                CUdeviceptr address);

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream);
CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t bytes, CUstream stream);
CUresult cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t bytes, CUstream stream);
CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream);

CUresult cuStreamCreate(CUstream *stream, unsigned flags);
CUresult cuStreamDestroy_v2(CUstream stream);
CUresult cuStreamQuery(CUstream stream);
CUresult cuStreamSynchronize(CUstream stream);
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags);

CUresult cuThreadExchangeStreamCaptureMode(int *mode);
CUresult cuStreamBeginCapture_v2(CUstream stream, int mode);
CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph);
CUresult cuStreamIsCapturing(CUstream stream, int *status);
/* The graph is also the capture's id. */
CUresult simulator_capture_of(CUstream stream, int *status, CUgraph *graph);
CUresult cuGraphGetNodes(CUgraph graph, void **nodes, size_t *count);
/* A graph needs no instantiation, and lasts as long as the process. */
CUresult cuGraphLaunch(CUgraph graph, CUstream stream);

CUresult cuEventCreate(CUevent *event, unsigned flags);
CUresult cuEventDestroy_v2(CUevent event);
CUresult cuEventRecord(CUevent event, CUstream stream);
CUresult cuCtxRecordEvent(CUcontext context, CUevent event);
CUresult cuEventQuery(CUevent event);
CUresult cuEventSynchronize(CUevent event);

/* Stands for every kernel launch: it is checked and logged, and computes nothing. */
CUresult simulator_launch(CUstream stream);

#endif
