// Another runtime, for lifetime.jl: it calls back on threads that Julia does not know.
#define _POSIX_C_SOURCE 200809L
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

// DLManagedTensorVersioned, with the DLTensor as plain bytes.
typedef struct Managed {
  uint32_t version[2];
  struct Managed *context;
  void (*deleter)(struct Managed *);
  uint64_t flags;
  uint64_t tensor[6];
} Managed;

typedef struct {
  Managed **items;
  size_t count;
} Batch;

static atomic_bool started;

static void pause_for(long milliseconds) {
  nanosleep(&(struct timespec){0, milliseconds * 1000000}, NULL);
}

static void *delete_batch(void *argument) {
  const Batch *batch = argument;
  for (size_t i = 0; i < batch->count; i++) batch->items[i]->deleter(batch->items[i]);
  return NULL;
}

static void delete_and_wait(Batch batch) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, delete_batch, &batch) != 0) abort();
  pthread_join(thread, NULL);
}

void run_on_a_thread(void *(*work)(void *)) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, work, NULL) != 0) abort();
  pthread_join(thread, NULL);
}

void await_start(void) {
  while (!started) pause_for(1);
}

// Gives the thread in `await_start` time to ask for a collection first.
void delete_on_a_thread(Managed **items, size_t count) {
  started = 1;
  pause_for(300);
  delete_and_wait((Batch){items, count});
}

static void delete_wrapper(Managed *wrapper) {
  delete_and_wait((Batch){&wrapper->context, 1});
  free(wrapper);
}

// The same tensor as this runtime's own export.
Managed *rewrap(Managed *inner) {
  Managed *wrapper = malloc(sizeof *wrapper);
  if (!wrapper) abort();
  *wrapper = *inner;
  wrapper->context = inner;
  wrapper->deleter = delete_wrapper;
  return wrapper;
}
