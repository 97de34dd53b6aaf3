/* Primary contexts, and each thread's stack of current ones. */
#include "internal.h"

#define CONTEXT_BYTES (8 * MIB)
enum { MAX_DEPTH = 16 };

struct context {
  bool active;
};

static struct context primary[GPU_COUNT];
static _Thread_local CUcontext stack[MAX_DEPTH];
static _Thread_local int depth;

static CUresult check_context(CUcontext context) {
  for (int device = 0; device < GPU_COUNT; device++)
    if (context == &primary[device] && context->active) return CUDA_SUCCESS;
  return CUDA_ERROR_INVALID_CONTEXT;
}

CUresult current_device(int *device) {
  if (depth == 0) return CUDA_ERROR_INVALID_CONTEXT;
  *device = (int)(stack[depth - 1] - primary);
  return CUDA_SUCCESS;
}

CUresult device_of_context(CUcontext context, int *device) {
  TRY(check_context(context));
  *device = (int)(context - primary);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, int device) {
  ENTER();
  TRY(check_device(device));
  if (!primary[device].active) {
    TRY(reserve_memory(device, CONTEXT_BYTES));
    primary[device].active = true;
    log_line("context_create device=%d", device);
  }
  *context = &primary[device];
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active) {
  ENTER();
  TRY(check_device(device));
  *flags = 0;
  *active = primary[device].active;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context) {
  ENTER();
  *context = depth ? stack[depth - 1] : NULL;
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  ENTER();
  if (context) TRY(check_context(context));
  if (depth) depth--;
  if (context) stack[depth++] = context;
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent_v2(CUcontext context) {
  ENTER();
  TRY(check_context(context));
  if (depth == MAX_DEPTH) return CUDA_ERROR_NOT_SUPPORTED;
  stack[depth++] = context;
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent_v2(CUcontext *context) {
  ENTER();
  if (depth == 0) return CUDA_ERROR_INVALID_CONTEXT;
  depth--;
  if (context) *context = stack[depth];
  return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(int *device) {
  ENTER();
  return current_device(device);
}

CUresult cuCtxSynchronize(void) {
  ENTER_HEALTHY();
  int device;
  TRY(current_device(&device));
  TRY(check_whole_context(device));
  drain_device(device);
  log_line("device_synchronize device=%d", device);
  return CUDA_SUCCESS;
}
