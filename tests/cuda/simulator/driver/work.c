/* Work that a stream runs: copies, fills and kernels. */
#include <string.h>

#include "internal.h"

static CUresult copy(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream handle) {
  struct stream *stream;
  struct span target, source;
  TRY(find_stream(handle, &stream));
  TRY(check_usable(stream));
  if (bytes == 0) return CUDA_SUCCESS;
  TRY(find_span(to, bytes, &target));
  TRY(find_span(from, bytes, &source));
  log_line("copy device=%d stream=%zu to=%zu from=%zu bytes=%zu", stream->device, stream->name, to,
           from, bytes);

  struct transfer transfer = {.to = target.bytes, .from = source.bytes, .bytes = bytes};
  if (stream->graph) {
    if (target.kind == PAGEABLE || source.kind == PAGEABLE)
      return spoil(stream->graph, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    add_node(stream, transfer);
    return CUDA_SUCCESS;
  }
  bool pending = next_work_is_pending(stream);
  /* The driver is done with pageable memory when the call returns. */
  if (pending && target.kind == PAGEABLE) {
    block_host();
    pending = false;
  } else if (pending && source.kind == PAGEABLE) {
    if (!(transfer.staging = malloc(bytes))) abort();
    transfer.from = memcpy(transfer.staging, source.bytes, bytes);
  }
  submit(transfer, pending);
  return CUDA_SUCCESS;
}

static CUresult find_device_span(CUdeviceptr address, size_t bytes, struct span *span) {
  TRY(find_span(address, bytes, span));
  return span->kind == PAGEABLE ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  ENTER_HEALTHY();
  return copy(to, from, bytes, stream);
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t bytes, CUstream stream) {
  ENTER_HEALTHY();
  struct span span;
  TRY(find_device_span(to, bytes, &span));
  return copy(to, (CUdeviceptr)from, bytes, stream);
}

CUresult cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t bytes, CUstream stream) {
  ENTER_HEALTHY();
  struct span span;
  TRY(find_device_span(from, bytes, &span));
  return copy((CUdeviceptr)to, from, bytes, stream);
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream handle) {
  ENTER_HEALTHY();
  struct stream *stream;
  struct span target;
  TRY(find_stream(handle, &stream));
  TRY(check_usable(stream));
  if (bytes == 0) return CUDA_SUCCESS;
  TRY(find_device_span(to, bytes, &target));
  log_line("fill device=%d stream=%zu to=%zu bytes=%zu", stream->device, stream->name, to, bytes);
  struct transfer transfer = {.to = target.bytes, .fill = value, .bytes = bytes};
  if (stream->graph)
    add_node(stream, transfer);
  else
    submit(transfer, next_work_is_pending(stream));
  return CUDA_SUCCESS;
}

CUresult simulator_launch(CUstream handle) {
  ENTER_HEALTHY();
  int device;
  struct stream *stream;
  TRY(current_device(&device));
  TRY(find_stream(handle, &stream));
  if (stream->device != device) return CUDA_ERROR_INVALID_HANDLE;
  if (!machine_has_kernels_for(device)) return CUDA_ERROR_NO_BINARY_FOR_GPU;
  TRY(check_usable(stream));
  if (stream->graph)
    add_node(stream, (struct transfer){0});
  else
    next_work_is_pending(stream);
  log_line("launch device=%d stream=%zu", device, stream->name);
  return CUDA_SUCCESS;
}
