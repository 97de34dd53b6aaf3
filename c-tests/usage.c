// Live bytes, and the hooks that a garbage collector would use.
#define _POSIX_C_SOURCE 200809L
#include <pthread.h>

#include "check.h"

enum { MIB = 1 << 20, MOST = 4096 };

static uint64_t live(tx_device device) {
  uint64_t bytes;
  OK(tx_live_bytes(device, &bytes));
  return bytes;
}

// Its pages are never touched.
static tx_tensor *mebibytes(int64_t count) {
  tx_tensor *t;
  OK(tx_empty(INTS(count, MIB / 4), TX_FLOAT32, NULL, TX_CPU, false, NULL, &t));
  return t;
}

static void views_count_their_block_once_and_whole(void) {
  for (int is_ours = 0; is_ours < 2; is_ours++) {
    tx_tensor *base, *row, *again, *frozen;
    if (is_ours) OK(tx_zeros(INTS(2, MIB / 4), TX_FLOAT32, TX_CPU, &base));
    if (!is_ours) base = mebibytes(2);
    OK(tx_select(base, 0, 1, &row));
    OK(tx_retain(base, &again));
    OK(tx_to_read_only(base, &frozen));
    CHECK(live(TX_CPU) == 2 * MIB);
    RELEASE(base, again, frozen);
    CHECK(live(TX_CPU) == 2 * MIB);
    tx_release(row);
    CHECK(live(TX_CPU) == 0);
  }
}

static void small_tensors_and_exports_count(void) {
  tx_tensor *x = floats(FLOATS(1, 2, 3), INTS(3)), *y;
  OK(tx_neg(x, &y));
  CHECK(live(TX_CPU) == 24);
  struct DLManagedTensorVersioned *export;
  OK(tx_to_dlpack(y, &export));
  RELEASE(x, y);
  CHECK(live(TX_CPU) == 12);
  OK(tx_from_dlpack(export, &y));
  tx_release(y);
  CHECK(live(TX_CPU) == 0);
}

static void foreign_memory_counts_if_it_is_owned(void) {
  static float data[4096];
  int deleted = 0;
  tx_tensor *borrowed, *view, *owned, *longer;
  OK(tx_wrap(data, (int64_t[]){4096}, NULL, 1, TX_FLOAT32, TX_CPU, false, NULL, NULL, &borrowed));
  OK(tx_alias(borrowed, &view));
  CHECK(live(TX_CPU) == 0);
  OK(tx_wrap(data, (int64_t[]){1000, 2048}, (int64_t[]){0, 1}, 2, TX_FLOAT32, TX_CPU, false,
             count_call, &deleted, &owned));
  CHECK(live(TX_CPU) == 8192);
  OK(tx_wrap(data, (int64_t[]){4096}, NULL, 1, TX_FLOAT32, TX_CPU, false, count_call, &deleted,
             &longer));
  CHECK(live(TX_CPU) == 16384);
  RELEASE(borrowed, view, owned, longer);
  CHECK(live(TX_CPU) == 0 && deleted == 2);
  uint64_t bytes;
  FAILS(tx_live_bytes(TX_LITERAL(tx_device, 7, 0), &bytes), TX_ERR_UNSUPPORTED, "not counted");
}

// Garbage that a mild collection finds if it is young, and a severe one always.
typedef struct {
  tx_tensor *garbage[MOST];
  size_t count;
  bool is_old, is_running;
  int heard[4], deleted;
} Heap;

static void collect(void *context, tx_device device, int32_t pressure) {
  Heap *heap = context;
  CHECK(device.device_type == TX_DEVICE_CPU && !heap->is_running);
  heap->is_running = true;
  heap->heard[pressure]++;
  tx_release(mebibytes(300));  // This runs no hook again.
  if (!heap->is_old || pressure != TX_PRESSURE_MILD) {
    release_all(heap->garbage, heap->count);
    heap->count = 0;
  }
  heap->is_running = false;
}

static void forget_heap(void *context) { ((Heap *)context)->deleted++; }

// Gives the most tensors that piled up.
static size_t churn(Heap *heap, tx_tensor *(*make)(void), int rounds) {
  tx_hook *hook;
  size_t most = 0;
  OK(tx_register_memory_hook(collect, forget_heap, heap, &hook));
  for (int i = 0; i < rounds; i++) {
    tx_tensor *t = make();
    heap->garbage[heap->count++] = t;
    if (heap->count > most) most = heap->count;
  }
  release_all(heap->garbage, heap->count);
  CHECK(heap->deleted == 0);
  OK(tx_hook_remove(hook));
  OK(tx_hook_remove(hook));
  tx_hook_release(hook);
  CHECK(heap->deleted == 1);
  return most;
}

static tx_tensor *four_mebibytes(void) { return mebibytes(4); }

static void garbage_does_not_pile_up(void) {
  static Heap young, old = {.is_old = true};
  CHECK(churn(&young, four_mebibytes, 200) <= 18);
  CHECK(young.heard[TX_PRESSURE_MILD] >= 10 && young.heard[TX_PRESSURE_MILD] <= 13);
  CHECK(young.heard[TX_PRESSURE_SEVERE] == 0);
  CHECK(churn(&old, four_mebibytes, 200) <= 52);
  CHECK(old.heard[TX_PRESSURE_SEVERE] >= 3);
}

static tx_tensor *shared;

static tx_tensor *leaf(void) {
  tx_tensor *t;
  OK(tx_set_requires_grad(shared, true, &t));
  return t;
}

static void a_leaf_weighs_as_much_as_its_gradient_will(void) {
  static Heap heap;
  shared = mebibytes(4);
  CHECK(churn(&heap, leaf, 100) <= 36);
  tx_release(shared);
}

static void note_device(void *context, tx_device device, int32_t pressure) {
  (void)pressure;
  *(tx_device *)context = device;
}

// Memory on a GPU is only described here, so no driver is needed.
static void each_gpu_has_its_own_count(void) {
  tx_device heard = TX_CPU;
  tx_hook *hook;
  tx_tensor *t;
  int deleted = 0;
  OK(tx_register_memory_hook(note_device, NULL, &heard, &hook));
  OK(tx_wrap((void *)4096, (int64_t[]){100 * MIB}, NULL, 1, TX_UINT8, TX_CUDA(3), false, count_call,
             &deleted, &t));
  CHECK(live(TX_CUDA(3)) == 100 * MIB && live(TX_CUDA(0)) == 0 && live(TX_CPU) == 0);
  CHECK(heard.device_type == TX_DEVICE_CUDA && heard.device_id == 3);
  tx_release(t);
  CHECK(live(TX_CUDA(3)) == 0);
  OK(tx_hook_remove(hook));
  tx_hook_release(hook);
}

static void remove_both(void *context, tx_device device, int32_t pressure) {
  (void)device, (void)pressure;
  tx_hook **hooks = context;
  for (int i = 0; i < 2; i++) {
    OK(tx_hook_remove(hooks[i]));
    tx_hook_release(hooks[i]);
    hooks[i] = NULL;
  }
}

static void a_hook_that_another_has_removed_does_not_run(void) {
  tx_hook *hooks[2];
  tx_device heard = TX_CUDA(1);
  OK(tx_register_memory_hook(remove_both, NULL, hooks, &hooks[0]));
  OK(tx_register_memory_hook(note_device, NULL, &heard, &hooks[1]));
  tx_release(mebibytes(300));
  CHECK(hooks[0] == NULL && heard.device_type == TX_DEVICE_CUDA);
}

static void *make_views(void *kept) {
  tx_tensor **views = kept, *small;
  for (int i = 0; i < 2000; i++) {
    OK(tx_select(shared, 0, 0, &views[i % 2]));
    OK(tx_ones(INTS(2), TX_FLOAT32, TX_CPU, &small));
    RELEASE(small, mebibytes(1), i < 1998 ? views[i % 2] : NULL);
  }
  return NULL;
}

static void threads_share_blocks_and_release_each_others(void) {
  tx_tensor *views[4];
  pthread_t threads[2];
  shared = mebibytes(1);
  for (int i = 0; i < 2; i++) CHECK(!pthread_create(&threads[i], NULL, make_views, views + 2 * i));
  for (int i = 0; i < 2; i++) CHECK(!pthread_join(threads[i], NULL));
  tx_release(shared);
  CHECK(live(TX_CPU) == MIB);
  release_all(views, 4);
  CHECK(live(TX_CPU) == 0);
}

int main(void) {
  RUN(views_count_their_block_once_and_whole);
  RUN(small_tensors_and_exports_count);
  RUN(foreign_memory_counts_if_it_is_owned);
  RUN(garbage_does_not_pile_up);
  RUN(a_leaf_weighs_as_much_as_its_gradient_will);
  RUN(each_gpu_has_its_own_count);
  RUN(a_hook_that_another_has_removed_does_not_run);
  RUN(threads_share_blocks_and_release_each_others);
  return 0;
}
