/* Graph capture, by the rules of cuda.h and of the programming guide's chapter on graphs. */
#include "internal.h"

enum { LEGACY = 1, MOST_FORKS = 16 };

struct graph {
  struct graph *next;
  struct stream *origin;
  pthread_t thread;
  int mode;
  bool is_open, is_spoiled;
  struct transfer *nodes;
  size_t count;
  /* The other streams that have work in it, and how much of that is waited for. */
  struct fork {
    struct stream *stream;
    size_t joined;
  } forks[MOST_FORKS];
};

static struct graph *graphs;
static _Thread_local int thread_mode;

#define FOR_EACH_OPEN(graph)                               \
  for (CUgraph graph = graphs; graph; graph = graph->next) \
    if (graph->is_open)

bool is_open(CUgraph graph) { return graph && graph->is_open; }

CUresult spoil(CUgraph graph, CUresult error) {
  graph->is_spoiled = true;
  log_line("capture_spoiled error=%d", error);
  return error;
}

CUresult check_unsafe_call(void) {
  CUresult status = CUDA_SUCCESS;
  FOR_EACH_OPEN(graph) {
    bool forbids = pthread_equal(graph->thread, pthread_self())
                       ? graph->mode != CU_STREAM_CAPTURE_MODE_RELAXED
                       : graph->mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
                             thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
    if (forbids && thread_mode != CU_STREAM_CAPTURE_MODE_RELAXED)
      status = spoil(graph, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  }
  return status;
}

CUresult check_whole_context(int device) {
  CUresult status = CUDA_SUCCESS;
  FOR_EACH_OPEN(graph) {
    if (graph->origin->device == device)
      status = spoil(graph, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  }
  return status;
}

/* The capture that any use of the legacy stream would depend on. */
static CUgraph implicit_capture(const struct stream *stream) {
  FOR_EACH_OPEN(graph) {
    if (stream->name == LEGACY && graph->origin->blocking &&
        graph->origin->device == stream->device)
      return graph;
  }
  return NULL;
}

CUresult check_usable(struct stream *stream) {
  CUgraph implicit = implicit_capture(stream);
  if (implicit) return spoil(implicit, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  bool is_spoiled = stream->graph && stream->graph->is_spoiled;
  return is_spoiled ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
}

CUresult check_waitable(struct stream *stream) {
  if (stream->graph) return spoil(stream->graph, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  TRY(check_usable(stream));
  return check_unsafe_call();
}

static struct fork *fork_of(struct stream *stream) {
  struct fork *fork = stream->graph->forks;
  while (fork->stream && fork->stream != stream)
    if (++fork == stream->graph->forks + MOST_FORKS) abort();
  fork->stream = stream;
  return fork;
}

void add_node(struct stream *stream, struct transfer transfer) {
  CUgraph graph = stream->graph;
  if (!(graph->nodes = realloc(graph->nodes, (graph->count + 1) * sizeof transfer))) abort();
  graph->nodes[graph->count++] = transfer;
  stream->last_node = graph->count;
  if (stream != graph->origin) fork_of(stream);
}

void join(struct stream *waiter, struct stream *source, size_t last_node) {
  waiter->graph = source->graph;
  if (waiter != source && source != source->graph->origin) fork_of(source)->joined = last_node;
}

CUresult cuThreadExchangeStreamCaptureMode(int *mode) {
  ENTER();
  if (*mode < 0 || *mode > CU_STREAM_CAPTURE_MODE_RELAXED) return CUDA_ERROR_INVALID_VALUE;
  int before = thread_mode;
  thread_mode = *mode;
  *mode = before;
  return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture_v2(CUstream handle, int mode) {
  ENTER_HEALTHY();
  struct stream *stream;
  TRY(find_stream(handle, &stream));
  if (stream->name == LEGACY) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  if (stream->graph) return CUDA_ERROR_ILLEGAL_STATE;
  if (!(stream->graph = malloc(sizeof *graphs))) abort();
  *stream->graph = (struct graph){
      .next = graphs, .origin = stream, .thread = pthread_self(), .mode = mode, .is_open = true};
  graphs = stream->graph;
  return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph *out) {
  ENTER_HEALTHY();
  struct stream *stream;
  *out = NULL;
  TRY(find_stream(handle, &stream));
  CUgraph graph = stream->graph;
  if (!graph) return CUDA_ERROR_ILLEGAL_STATE;
  if (graph->origin != stream) return spoil(graph, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
  if (graph->mode != CU_STREAM_CAPTURE_MODE_RELAXED &&
      !pthread_equal(graph->thread, pthread_self()))
    return spoil(graph, CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
  CUresult status = graph->is_spoiled ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
  for (struct fork *fork = graph->forks; fork < graph->forks + MOST_FORKS; fork++)
    if (!status && fork->stream && fork->joined < fork->stream->last_node)
      status = CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
  graph->is_open = false;
  leave_capture(graph);
  if (!status) *out = graph;
  return status;
}

CUresult simulator_capture_of(CUstream handle, int *status, CUgraph *graph) {
  ENTER_HEALTHY();
  struct stream *stream;
  TRY(find_stream(handle, &stream));
  if (implicit_capture(stream)) return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
  *graph = stream->graph;
  *status = !*graph                ? CU_STREAM_CAPTURE_STATUS_NONE
            : (*graph)->is_spoiled ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                   : CU_STREAM_CAPTURE_STATUS_ACTIVE;
  return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream stream, int *status) {
  CUgraph graph;
  return simulator_capture_of(stream, status, &graph);
}

CUresult cuGraphGetNodes(CUgraph graph, void **nodes, size_t *count) {
  ENTER();
  if (nodes) return CUDA_ERROR_NOT_SUPPORTED;
  *count = graph->count;
  return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraph graph, CUstream handle) {
  ENTER_HEALTHY();
  struct stream *stream;
  TRY(find_stream(handle, &stream));
  TRY(check_usable(stream));
  if (stream->graph) return spoil(stream->graph, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  for (size_t i = 0; i < graph->count; i++)
    if (graph->nodes[i].bytes) submit(graph->nodes[i], next_work_is_pending(stream));
  log_line("replay device=%d stream=%zu nodes=%zu", stream->device, stream->name, graph->count);
  return CUDA_SUCCESS;
}
