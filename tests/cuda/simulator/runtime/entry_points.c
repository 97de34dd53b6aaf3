/* Hands out the driver's functions by name. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "internal.h"

static CUresult unsupported(void) { return CUDA_ERROR_NOT_SUPPORTED; }

/* libtorch asks for its whole list at once and asserts that each exists, so a name that is not
 * simulated gets a function that fails. */
cudaError_t cudaGetDriverEntryPointByVersion(const char *name, CUresult (**function)(void),
                                             unsigned version, unsigned long long flags,
                                             int *status) {
  (void)version, (void)flags;
  char versioned[128];
  snprintf(versioned, sizeof versioned, "%s_v2", name);
  void *symbol = dlsym(RTLD_DEFAULT, versioned);
  if (!symbol) symbol = dlsym(RTLD_DEFAULT, name);
  *function = unsupported;
  if (symbol) memcpy(function, &symbol, sizeof symbol);
  if (status) *status = 0;
  return CUDA_SUCCESS;
}

/* CUDA 12's form. */
cudaError_t cudaGetDriverEntryPoint(const char *name, CUresult (**function)(void),
                                    unsigned long long flags, int *status) {
  return cudaGetDriverEntryPointByVersion(name, function, 0, flags, status);
}
