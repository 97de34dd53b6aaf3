/* Work finishes as soon as it is queued, unless a test holds its stream. */
#include <string.h>
#include <time.h>

#include "internal.h"

struct deferred {
  struct deferred *next;
  struct transfer transfer;
};

unsigned long epoch = 1;
static struct deferred *first, **last = &first;
static bool strict_hold, host_is_blocked;
static struct timespec deadline;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;

static void run(struct transfer transfer) {
  if (transfer.from)
    memmove(transfer.to, transfer.from, transfer.bytes);
  else
    memset(transfer.to, transfer.fill, transfer.bytes);
  free(transfer.staging);
}

void submit(struct transfer transfer, bool pending) {
  if (!pending) {
    run(transfer);
    return;
  }
  if (!(*last = malloc(sizeof **last))) abort();
  **last = (struct deferred){NULL, transfer};
  last = &(*last)->next;
}

static void release(void) {
  while (first) {
    struct deferred *done = first;
    first = done->next;
    run(done->transfer);
    free(done);
  }
  last = &first;
  strict_hold = host_is_blocked = false;
  deadline.tv_sec = 0;
  epoch++;
  pthread_cond_broadcast(&changed);
}

void block_host(void) {
  log_line("host_blocked");
  if (!strict_hold) {
    release();
    return;
  }
  host_is_blocked = true;
  pthread_cond_broadcast(&changed);
  unsigned long held_in = epoch;
  while (epoch == held_in) {
    struct timespec until = deadline;
    if (!until.tv_sec)
      pthread_cond_wait(&changed, &driver_lock);
    else if (pthread_cond_timedwait(&changed, &driver_lock, &until) && epoch == held_in)
      release();
  }
}

void simulator_limit_holds(int milliseconds) {
  LOCK();
  clock_gettime(CLOCK_REALTIME, &deadline);
  long nanoseconds = deadline.tv_nsec + milliseconds * 1000000L;
  deadline.tv_sec += nanoseconds / 1000000000;
  deadline.tv_nsec = nanoseconds % 1000000000;
}

int simulator_hold(int device, void *handle, int strict) {
  ENTER();
  struct stream *stream;
  TRY(check_device(device));
  TRY(find_stream_on(device, handle, &stream));
  if (stream->device != device) return CUDA_ERROR_INVALID_HANDLE;
  stream->held_in = epoch;
  strict_hold |= strict != 0;
  return CUDA_SUCCESS;
}

void simulator_release(void) {
  LOCK();
  release();
}

void simulator_await_blocked_host(void) {
  LOCK();
  while (!host_is_blocked) pthread_cond_wait(&changed, &driver_lock);
}
