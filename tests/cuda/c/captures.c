// Graph captures and a failed kernel, in a program whose streams are its own.
// usage: captures [TEST], to run only that one.
#include <pthread.h>

#include "simulated.h"

enum { GLOBAL = CU_STREAM_CAPTURE_MODE_GLOBAL, RELAXED = CU_STREAM_CAPTURE_MODE_RELAXED };
enum { THREAD_LOCAL = CU_STREAM_CAPTURE_MODE_THREAD_LOCAL };

static CUstream stream;

static void begin(void) {
  OK(tx_set_current_cuda_stream(0, stream));
  CHECK(!cuStreamBeginCapture_v2(stream, GLOBAL));
}

static CUgraph end(void) {
  CUgraph graph;
  CHECK(!cuStreamEndCapture(stream, &graph));
  OK(tx_set_current_cuda_stream(0, NULL));
  return graph;
}

static void on_another_thread(void *(*work)(void *), void *argument) {
  pthread_t thread;
  CHECK(!pthread_create(&thread, NULL, work, argument) && !pthread_join(thread, NULL));
}

// Foreign memory that an operator has seen.
static tx_tensor *used(tx_deleter deleter, void *context) {
  tx_tensor *t, *view;
  OK(tx_wrap(on_gpu(FLOATS(1, 2)), (int64_t[]){2}, NULL, 1, TX_FLOAT32, TX_CUDA(0), false, deleter,
             context, &t));
  OK(tx_narrow(t, 0, 0, 1, &view));
  tx_release(view);
  return t;
}

static void *allocate_in_mode(void *mode) {
  CUdeviceptr address;
  int own = *(int *)mode;
  use_gpu(0);
  CHECK(!cuThreadExchangeStreamCaptureMode(&own));
  cuMemAlloc_v2(&address, 4);
  CHECK(!cuThreadExchangeStreamCaptureMode(&own));
  return NULL;
}

// The table in cuda.h at cuThreadExchangeStreamCaptureMode, which the other tests rely on.
static void the_simulator_forbids_what_each_mode_does(void) {
  CUgraph graph;
  for (int capture = GLOBAL; capture <= RELAXED; capture++) {
    for (int thread = GLOBAL; thread <= RELAXED; thread++) {
      CHECK(!cuStreamBeginCapture_v2(stream, capture));
      allocate_in_mode(&thread);
      CHECK(!cuStreamEndCapture(stream, &graph) == (capture == RELAXED || thread == RELAXED));
      CHECK(!cuStreamBeginCapture_v2(stream, capture));
      on_another_thread(allocate_in_mode, &thread);
      CHECK(!cuStreamEndCapture(stream, &graph) == (capture != GLOBAL || thread != GLOBAL));
    }
  }
  CHECK(!cuStreamBeginCapture_v2(stream, RELAXED));
  CHECK(cuCtxSynchronize() == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  CHECK(cuStreamEndCapture(stream, &graph) == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
}

static void *release(void *t) {
  tx_release(t);
  return NULL;
}

static void a_release_on_any_thread_is_held_until_the_capture_has_ended(void) {
  int deleted = 0;
  tx_tensor *here = used(mark_deleter, &deleted), *there = used(mark_deleter, &deleted);
  begin();
  tx_release(here);
  on_another_thread(release, there);
  tx_cuda_finish_releases();
  CHECK(times(&deleted) == 0);
  end();
  tx_cuda_finish_releases();
  CHECK(times(&deleted) == 2);
}

static void a_capture_on_a_blocking_stream_is_noticed_unasked(void) {
  int deleted = 0;
  CUstream blocking;
  CUgraph graph;
  tx_tensor *first = used(mark_deleter, &deleted), *second = used(mark_deleter, &deleted);
  CHECK(!cuStreamCreate(&blocking, 0) && !cuStreamBeginCapture_v2(blocking, GLOBAL));
  FAILS(tx_wait_for_stream(first, stream), TX_ERR_DEVICE, "capture is under way");
  tx_release(first);
  CHECK(times(&deleted) == 0 && !cuStreamEndCapture(blocking, &graph));
  tx_release(second);
  CHECK(times(&deleted) == 2);
}

// tensorx cannot see this capture, so a release spoils it. The deleter must still wait.
static void an_unknown_capture_frees_nothing_early(void) {
  int deleted = 0;
  CUgraph graph;
  tx_tensor *t = used(mark_deleter, &deleted);
  CHECK(!simulator_hold(0, NULL, false) && !cuStreamBeginCapture_v2(stream, GLOBAL));
  tx_release(t);
  CHECK(times(&deleted) == 0);
  CHECK(cuStreamEndCapture(stream, &graph) == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  OK(tx_cuda_synchronize(0));
  CHECK(times(&deleted) == 1);
}

static void free_memory(void *deleted) {
  use_gpu(0);
  CHECK(!cuMemFree_v2((CUdeviceptr)on_gpu(FLOATS(0))));
  mark_deleter(deleted);
}

// The second wait and both deleters come after the capture has begun.
static void the_waiting_thread_and_its_deleters_spoil_no_capture(void) {
  int deleted = 0;
  tx_tensor *first = used(free_memory, &deleted), *second = used(free_memory, &deleted);
  CHECK(!simulator_hold(0, NULL, true));
  RELEASE(first, second);
  simulator_await_blocked_host();
  begin();
  simulator_release();
  tx_cuda_finish_releases();
  CHECK(times(&deleted) == 2);
  end();
}

static void a_deleter_spoils_no_capture_on_another_gpu(void) {
  int deleted = 0;
  CUstream elsewhere;
  CUgraph graph;
  tx_tensor *t = used(free_memory, &deleted);
  use_gpu(1);
  CHECK(!cuStreamCreate(&elsewhere, 0) && !cuStreamBeginCapture_v2(elsewhere, GLOBAL));
  tx_release(t);
  CHECK(times(&deleted) == 1 && !cuStreamEndCapture(elsewhere, &graph));
}

static void a_wait_that_fails_is_tried_again(void) {
  int deleted = 0;
  tx_tensor *t = used(mark_deleter, &deleted);
  CHECK(!simulator_hold(0, NULL, false));
  simulator_fail_next_wait(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  tx_release(t);
  tx_cuda_finish_releases();
  CHECK(times(&deleted) == 0 || cuStreamQuery(NULL) == CUDA_SUCCESS);
  tx_cuda_finish_releases();
  CHECK(times(&deleted) == 1 && cuStreamQuery(NULL) == CUDA_SUCCESS);
}

// Misaligned memory is read from a snapshot, which is a copy that the simulator carries out.
static void a_wrap_an_operator_and_an_export_are_captured(void) {
  char *from = on_gpu(FLOATS(0, 0));
  void *to = on_gpu(FLOATS(0));
  struct DLManagedTensorVersioned *exported;
  tx_tensor *back;
  OK(tx_set_current_cuda_stream(0, stream));
  CUgraph graph = NULL;
  // The first round gives libtorch's allocator a block, as a warm-up must.
  for (int round = 0; round < 2; round++) {
    if (round == 1) begin();
    tx_tensor *source = wrap_vector(from + 1, 1, TX_CUDA(0), NULL);
    tx_tensor *target = wrap_vector(to, 1, TX_CUDA(0), NULL);
    OK(tx_copy_(target, source));
    OK(tx_to_dlpack(target, &exported));
    OK(tx_from_dlpack(exported, &back));
    RELEASE(source, target, back);
    if (round == 1) graph = end();
  }
  write_on(NULL, from + 1, FLOATS(7));
  CHECK(read_on(NULL, to) == 0 && !cuGraphLaunch(graph, NULL) && read_on(NULL, to) == 7);
}

static void a_failed_kernel_is_explained_and_everything_can_be_released(void) {
  int deleted = 0;
  tx_tensor *foreign = used(mark_deleter, &deleted), *own, *result, *host;
  struct DLManagedTensorVersioned *exported;
  OK(tx_relu(foreign, &own));
  OK(tx_to_dlpack_on(own, stream, &exported));
  simulator_break(CUDA_ERROR_ASSERT);
  FAILS(tx_relu(foreign, &result), TX_ERR_DEVICE, "CUDA cannot be used again in this process");
  FAILS(tx_cuda_synchronize(0), TX_ERR_DEVICE, "CUDA cannot be used again in this process");
  FAILS(tx_from_dlpack_on(exported, stream, &result), TX_ERR_DEVICE, "device-side assert");
  RELEASE(foreign, own);
  CHECK(times(&deleted) == 1);
  host = floats(FLOATS(-1, 2), INTS(2));
  OK(tx_relu(host, &result));
  CHECK(holds(result, FLOATS(0, 2)));
  RELEASE(host, result);
}

#define RUN_CHOSEN(test) \
  if (argc == 1 || strcmp(argv[1], #test) == 0) RUN_MARKED(test)

int main(int argc, char **argv) {
  use_gpu(0);
  stream = new_stream("capturing");
  RUN_CHOSEN(the_simulator_forbids_what_each_mode_does);
  RUN_CHOSEN(a_release_on_any_thread_is_held_until_the_capture_has_ended);
  RUN_CHOSEN(a_capture_on_a_blocking_stream_is_noticed_unasked);
  RUN_CHOSEN(an_unknown_capture_frees_nothing_early);
  RUN_CHOSEN(the_waiting_thread_and_its_deleters_spoil_no_capture);
  RUN_CHOSEN(a_deleter_spoils_no_capture_on_another_gpu);
  RUN_CHOSEN(a_wait_that_fails_is_tried_again);
  RUN_CHOSEN(a_wrap_an_operator_and_an_export_are_captured);
  RUN_CHOSEN(a_failed_kernel_is_explained_and_everything_can_be_released);
  return 0;
}
