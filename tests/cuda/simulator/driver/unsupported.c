/* Functions that PyTorch or NVRTC looks up in the driver, but that are not simulated. Each
 * fails, and says so in the log. */
#include "internal.h"

#define UNSUPPORTED(name)                 \
  CUresult name(void) {                   \
    simulator_mark("unsupported_" #name); \
    return CUDA_ERROR_NOT_SUPPORTED;      \
  }

UNSUPPORTED(cuGetExportTable)
UNSUPPORTED(cuMemAddressFree)
UNSUPPORTED(cuMemAddressReserve)
UNSUPPORTED(cuMemCreate)
UNSUPPORTED(cuMemExportToShareableHandle)
UNSUPPORTED(cuMemGetAllocationGranularity)
UNSUPPORTED(cuMemImportFromShareableHandle)
UNSUPPORTED(cuMemMap)
UNSUPPORTED(cuMemRelease)
UNSUPPORTED(cuMemSetAccess)
UNSUPPORTED(cuMemUnmap)
UNSUPPORTED(cuMemsetD32Async)
UNSUPPORTED(cuModuleLoadData)
UNSUPPORTED(cuStreamWriteValue32)
