/* Graph capture and replay. A graph is its own executable form. */
#include "internal.h"

cudaError_t cudaThreadExchangeStreamCaptureMode(int *mode) {
  CHECK(start());
  return remember(cuThreadExchangeStreamCaptureMode(mode));
}

cudaError_t cudaStreamBeginCapture(CUstream stream, int mode) {
  FORWARD(cuStreamBeginCapture_v2(stream, mode));
}

cudaError_t cudaStreamEndCapture(CUstream stream, CUgraph *graph) {
  FORWARD(cuStreamEndCapture(stream, graph));
}

cudaError_t cudaStreamIsCapturing(CUstream stream, int *status) {
  FORWARD(cuStreamIsCapturing(stream, status));
}

/* It tells of no dependencies. */
cudaError_t cudaStreamGetCaptureInfo(CUstream stream, int *status, unsigned long long *id,
                                     CUgraph *graph) {
  CUgraph found;
  CHECK(start_context());
  CHECK(simulator_capture_of(stream, status, &found));
  if (id) *id = (uintptr_t)found;
  if (graph) *graph = found;
  return CUDA_SUCCESS;
}

/* CUDA 12's name for it. */
cudaError_t cudaStreamGetCaptureInfo_v2(CUstream stream, int *status, unsigned long long *id,
                                        CUgraph *graph) {
  return cudaStreamGetCaptureInfo(stream, status, id, graph);
}

cudaError_t cudaGraphGetNodes(CUgraph graph, void **nodes, size_t *count) {
  FORWARD(cuGraphGetNodes(graph, nodes, count));
}

cudaError_t cudaGraphInstantiate(CUgraph *executable, CUgraph graph) {
  *executable = graph;
  return CUDA_SUCCESS;
}

cudaError_t cudaGraphInstantiateWithFlags(CUgraph *executable, CUgraph graph) {
  return cudaGraphInstantiate(executable, graph);
}

cudaError_t cudaGraphLaunch(CUgraph graph, CUstream stream) {
  FORWARD(cuGraphLaunch(graph, stream));
}

cudaError_t cudaGraphDestroy(void) { return CUDA_SUCCESS; }

cudaError_t cudaGraphExecDestroy(void) { return CUDA_SUCCESS; }
