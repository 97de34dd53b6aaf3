/* Streams and events. There is one priority. */
#include "internal.h"

cudaError_t cudaStreamCreateWithFlags(CUstream *stream, unsigned flags) {
  FORWARD(cuStreamCreate(stream, flags));
}

cudaError_t cudaStreamCreate(CUstream *stream) { return cudaStreamCreateWithFlags(stream, 0); }

cudaError_t cudaStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority) {
  (void)priority;
  return cudaStreamCreateWithFlags(stream, flags);
}

cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest) {
  *least = 0;
  *greatest = -1; /* libtorch asserts that the range is not empty */
  return CUDA_SUCCESS;
}

cudaError_t cudaStreamGetPriority(CUstream stream, int *priority) {
  (void)stream;
  *priority = 0;
  return CUDA_SUCCESS;
}

cudaError_t cudaStreamDestroy(CUstream stream) { FORWARD(cuStreamDestroy_v2(stream)); }

cudaError_t cudaStreamQuery(CUstream stream) { FORWARD(cuStreamQuery(stream)); }

cudaError_t cudaStreamSynchronize(CUstream stream) { FORWARD(cuStreamSynchronize(stream)); }

cudaError_t cudaStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  FORWARD(cuStreamWaitEvent(stream, event, flags));
}

cudaError_t cudaEventCreateWithFlags(CUevent *event, unsigned flags) {
  FORWARD(cuEventCreate(event, flags));
}

cudaError_t cudaEventCreate(CUevent *event) { return cudaEventCreateWithFlags(event, 0); }

cudaError_t cudaEventDestroy(CUevent event) { FORWARD(cuEventDestroy_v2(event)); }

cudaError_t cudaEventRecord(CUevent event, CUstream stream) {
  FORWARD(cuEventRecord(event, stream));
}

cudaError_t cudaEventRecordWithFlags(CUevent event, CUstream stream, unsigned flags) {
  FORWARD(flags ? CUDA_ERROR_NOT_SUPPORTED : cuEventRecord(event, stream));
}

cudaError_t cudaEventQuery(CUevent event) {
  CHECK(start());
  return remember(cuEventQuery(event));
}

cudaError_t cudaEventSynchronize(CUevent event) {
  CHECK(start());
  return remember(cuEventSynchronize(event));
}
