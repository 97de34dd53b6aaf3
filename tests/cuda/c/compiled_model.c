// Stands in for the library of a package compiled for a GPU, since making a real one needs a GPU.
// It calls CUDA as PyTorch's aoti_runtime headers do, and returns its one input.
#include <stdio.h>
#include <stdlib.h>

#include "../simulator/driver_api.h"

int cudaSetDevice(int device);

struct model {
  CUdeviceptr weights;
  CUevent finished;
};

int AOTInductorModelContainerCreateWithDevice(struct model **out, size_t count, const char *name) {
  int device;
  if (count != 1 || sscanf(name, "cuda:%d", &device) != 1) return 1;
  if (!(*out = calloc(1, sizeof **out))) return 1;
  return cudaSetDevice(device) || cuMemAlloc_v2(&(*out)->weights, 4);
}

// Some versions throw from a destructor if this fails.
int AOTInductorModelContainerDelete(struct model *model) {
  if (cuMemFree_v2(model->weights)) abort();
  free(model);
  return 0;
}

int AOTInductorModelContainerGetNumOutputs(struct model *model, size_t *count) {
  *count = 1;
  return model == NULL;
}

int AOTInductorModelContainerRunSingleThreaded(struct model *model, void **inputs, size_t count,
                                               void **outputs, size_t room, CUstream stream) {
  if (model == NULL || count != 1 || room != 1 || simulator_launch(stream)) return 1;
  outputs[0] = inputs[0];
  inputs[0] = NULL;
  return 0;
}

int AOTInductorModelContainerRun(struct model *model, void **inputs, size_t count, void **outputs,
                                 size_t room, CUstream stream) {
  return (model->finished ? cuEventSynchronize(model->finished)
                          : cuEventCreate(&model->finished, 0)) ||
         AOTInductorModelContainerRunSingleThreaded(model, inputs, count, outputs, room, stream) ||
         cuEventRecord(model->finished, stream);
}

// The runner looks these up as it loads.
#define UNUSED(name) \
  int AOTInductorModelContainer##name(void) { return 1; }
UNUSED(GetNumConstants)
UNUSED(GetConstantName)
UNUSED(GetConstantOriginalFQN)
UNUSED(GetConstantDtype)
UNUSED(UpdateConstantBuffer)
UNUSED(UpdateInactiveConstantBuffer)
UNUSED(RunConstantFolding)
UNUSED(SwapConstantBuffer)
UNUSED(GetCallSpec)
