/* Initialization, fork and shutdown. */
#include "internal.h"

pthread_mutex_t driver_lock = PTHREAD_MUTEX_INITIALIZER;
static enum { FRESH, READY, FORKED, SHUT_DOWN } phase;

CUresult sticky_error;

void simulator_break(int error) {
  simulator_release();
  LOCK();
  sticky_error = error;
}

int lock_driver(void) { return pthread_mutex_lock(&driver_lock); }

void unlock_driver(int *guard) {
  (void)guard;
  pthread_mutex_unlock(&driver_lock);
}

CUresult driver_status(void) {
  if (phase == READY) return CUDA_SUCCESS;
  return phase == SHUT_DOWN ? CUDA_ERROR_DEINITIALIZED : CUDA_ERROR_NOT_INITIALIZED;
}

static void before_fork(void) { lock_driver(); }

static void in_parent(void) { unlock_driver(NULL); }

static void in_child(void) {
  phase = FORKED;
  unlock_driver(NULL);
}

void simulator_shut_down(void) {
  simulator_release();
  LOCK();
  phase = SHUT_DOWN;
}

static CUresult init_error(void) { return machine_setting("SIMULATED_CUDA_INIT_ERROR", 0); }

CUresult cuDriverGetVersion(int *version) {
  if (init_error() == CUDA_ERROR_STUB_LIBRARY) return CUDA_ERROR_STUB_LIBRARY;
  *version = machine_driver_version();
  return CUDA_SUCCESS;
}

CUresult cuInit(unsigned flags) {
  LOCK();
  if (flags) return CUDA_ERROR_INVALID_VALUE;
  if (phase != FRESH) return driver_status();
  TRY(init_error());
  if (machine_gpu_count() == 0) return CUDA_ERROR_NO_DEVICE;
  pthread_atfork(before_fork, in_parent, in_child);
  /* Exit handlers and static destructors registered before now find the driver gone. */
  atexit(simulator_shut_down);
  phase = READY;
  log_line("init");
  return CUDA_SUCCESS;
}
