/* Events. A handle is a number that is never reused, so the log names each event uniquely. */
#include "internal.h"

struct event {
  struct event *next;
  uintptr_t name;
  int device;
  unsigned long held_in;
  /* If it was last recorded during a capture: */
  CUgraph graph;
  struct stream *stream;
  size_t last_node;
};

static struct event *events;
static uintptr_t last_name;
static CUresult next_wait_error;

void simulator_fail_next_wait(int error) {
  LOCK();
  next_wait_error = error;
}

static struct event **link_to(CUevent handle) {
  struct event **link = &events;
  while (*link && (*link)->name != (uintptr_t)handle) link = &(*link)->next;
  return link;
}

static CUresult find_event(CUevent handle, struct event **event) {
  *event = *link_to(handle);
  return *event ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

static CUresult check_event_is_waitable(const struct event *event) {
  if (is_open(event->graph)) return spoil(event->graph, CUDA_ERROR_CAPTURED_EVENT);
  return event->graph ? CUDA_ERROR_INVALID_VALUE : check_unsafe_call();
}

size_t simulator_live_events(void) {
  LOCK();
  size_t count = 0;
  for (struct event *event = events; event; event = event->next) count++;
  return count;
}

CUresult cuEventCreate(CUevent *handle, unsigned flags) {
  (void)flags;
  ENTER_HEALTHY();
  int device;
  TRY(current_device(&device));
  struct event *event = malloc(sizeof *event);
  if (!event) abort();
  *event = (struct event){.next = events, .name = ++last_name, .device = device};
  events = event;
  *handle = (CUevent)event->name;
  return CUDA_SUCCESS;
}

CUresult cuEventDestroy_v2(CUevent handle) {
  ENTER_HEALTHY();
  struct event **link = link_to(handle), *event = *link;
  if (!event) return CUDA_ERROR_INVALID_HANDLE;
  *link = event->next;
  free(event);
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent handle, CUstream stream_handle) {
  ENTER_HEALTHY();
  struct event *event;
  struct stream *stream;
  TRY(find_event(handle, &event));
  TRY(find_stream(stream_handle, &stream));
  if (event->device != stream->device) return CUDA_ERROR_INVALID_HANDLE;
  TRY(check_usable(stream));
  event->graph = stream->graph;
  event->stream = stream;
  event->last_node = stream->last_node;
  event->held_in = !stream->graph && next_work_is_pending(stream) ? epoch : 0;
  log_line("record device=%d stream=%zu event=%zu", stream->device, stream->name, event->name);
  return CUDA_SUCCESS;
}

CUresult cuCtxRecordEvent(CUcontext context, CUevent handle) {
  ENTER_HEALTHY();
  struct event *event;
  int device;
  TRY(find_event(handle, &event));
  TRY(device_of_context(context, &device));
  if (event->device != device) return CUDA_ERROR_INVALID_HANDLE;
  TRY(check_whole_context(device));
  event->graph = NULL;
  event->held_in = device_is_held(device) ? epoch : 0;
  log_line("record_all device=%d event=%zu", device, event->name);
  return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream stream_handle, CUevent handle, unsigned flags) {
  ENTER_HEALTHY();
  struct event *event;
  struct stream *stream;
  if (flags) return CUDA_ERROR_INVALID_VALUE;
  TRY(find_event(handle, &event));
  TRY(find_stream(stream_handle, &stream));
  TRY(check_usable(stream));
  if (is_open(event->graph)) {
    if (stream->name == 1) return spoil(event->graph, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    if (stream->graph && stream->graph != event->graph)
      return spoil(stream->graph, CUDA_ERROR_STREAM_CAPTURE_MERGE);
    join(stream, event->stream, event->last_node);
  } else if (stream->graph) {
    return spoil(stream->graph, CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
  } else if (event->graph) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  if (event->held_in == epoch) stream->held_in = epoch;
  log_line("wait device=%d stream=%zu event=%zu", stream->device, stream->name, event->name);
  return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent handle) {
  ENTER_HEALTHY();
  struct event *event;
  TRY(find_event(handle, &event));
  TRY(check_event_is_waitable(event));
  bool complete = event->held_in != epoch;
  log_line("event_query event=%zu complete=%d", event->name, complete);
  return complete ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuEventSynchronize(CUevent handle) {
  ENTER_HEALTHY();
  struct event *event;
  TRY(find_event(handle, &event));
  TRY(check_event_is_waitable(event));
  CUresult planted = next_wait_error;
  next_wait_error = CUDA_SUCCESS;
  if (planted) {
    log_line("wait_failed");
    return planted;
  }
  if (event->held_in == epoch) block_host();
  log_line("event_synchronize event=%zu", (uintptr_t)handle);
  return CUDA_SUCCESS;
}
