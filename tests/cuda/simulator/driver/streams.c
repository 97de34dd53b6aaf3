/* Streams, and the implicit order between the legacy stream and blocking streams. */
#include "internal.h"

enum { LEGACY = 1, PER_THREAD = 2, FIRST_HANDLE = 0x10000, HANDLE_STEP = 16, MAX_STREAMS = 4096 };

/* Slots are never reused, so a destroyed handle stays invalid. */
static struct stream streams[MAX_STREAMS];
static size_t stream_count;
static struct stream *legacy[GPU_COUNT];
static _Thread_local struct stream *per_thread[GPU_COUNT];

static struct stream *add_stream(uintptr_t name, int device, bool blocking) {
  if (stream_count == MAX_STREAMS) abort();
  streams[stream_count] = (struct stream){.name = name, .device = device, .blocking = blocking};
  return &streams[stream_count++];
}

CUresult find_stream_on(int device, CUstream handle, struct stream **stream) {
  uintptr_t name = handle ? (uintptr_t)handle : LEGACY;
  if (name <= PER_THREAD) {
    struct stream **slot = name == LEGACY ? &legacy[device] : &per_thread[device];
    if (!*slot) *slot = add_stream(name, device, true);
    *stream = *slot;
    return CUDA_SUCCESS;
  }
  size_t index = (name - FIRST_HANDLE) / HANDLE_STEP;
  if (index >= stream_count || streams[index].name != name || streams[index].destroyed)
    return CUDA_ERROR_INVALID_HANDLE;
  *stream = &streams[index];
  return CUDA_SUCCESS;
}

CUresult find_stream(CUstream handle, struct stream **stream) {
  int device = 0;
  if ((uintptr_t)handle <= PER_THREAD) TRY(current_device(&device));
  return find_stream_on(device, handle, stream);
}

static bool is_behind_a_hold(const struct stream *stream) {
  if (stream->held_in == epoch) return true;
  if (!stream->blocking) return false;
  for (const struct stream *other = streams; other < streams + stream_count; other++)
    if (other->held_in == epoch && other->blocking && other->device == stream->device &&
        (other->name == LEGACY || stream->name == LEGACY))
      return true;
  return false;
}

/* Call when queueing work: if that work must wait, so must all that follows it. */
bool next_work_is_pending(struct stream *stream) {
  if (is_behind_a_hold(stream)) stream->held_in = epoch;
  return stream->held_in == epoch;
}

bool device_is_held(int device) {
  for (size_t i = 0; i < stream_count; i++)
    if (streams[i].device == device && streams[i].held_in == epoch) return true;
  return false;
}

void drain_device(int device) {
  if (device_is_held(device)) block_host();
}

void leave_capture(CUgraph graph) {
  for (struct stream *stream = streams; stream < streams + stream_count; stream++) {
    if (stream->graph != graph) continue;
    stream->graph = NULL;
    stream->last_node = 0;
  }
}

CUresult cuStreamCreate(CUstream *handle, unsigned flags) {
  ENTER_HEALTHY();
  int device;
  TRY(current_device(&device));
  uintptr_t name = FIRST_HANDLE + HANDLE_STEP * stream_count;
  add_stream(name, device, !(flags & CU_STREAM_NON_BLOCKING));
  *handle = (CUstream)name;
  return CUDA_SUCCESS;
}

CUresult cuStreamDestroy_v2(CUstream handle) {
  ENTER_HEALTHY();
  struct stream *stream;
  if ((uintptr_t)handle <= PER_THREAD) return CUDA_ERROR_INVALID_HANDLE;
  TRY(find_stream(handle, &stream));
  stream->destroyed = true;
  return CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream handle) {
  ENTER_HEALTHY();
  struct stream *stream;
  TRY(find_stream(handle, &stream));
  TRY(check_waitable(stream));
  return stream->held_in == epoch ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream handle) {
  ENTER_HEALTHY();
  struct stream *stream;
  TRY(find_stream(handle, &stream));
  TRY(check_waitable(stream));
  if (stream->held_in == epoch) block_host();
  log_line("stream_synchronize device=%d stream=%zu", stream->device, stream->name);
  return CUDA_SUCCESS;
}
