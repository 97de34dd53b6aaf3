/* What the driver's files share. Apart from lock_driver, all of it needs the driver's lock. */
#ifndef INTERNAL_H
#define INTERNAL_H

#include <pthread.h>
#include <stdbool.h>

#include "../driver_api.h"
#include "../machine.h"
#include "../simulator.h"

#pragma GCC visibility push(hidden)

/* lifecycle.c */
extern pthread_mutex_t driver_lock;
int lock_driver(void);
void unlock_driver(int *guard);
CUresult driver_status(void);
extern CUresult sticky_error;

/* Holds the lock until the enclosing function returns. */
#define LOCK() __attribute__((cleanup(unlock_driver), unused)) int guard_ = lock_driver()
/* Starts a function that needs an initialized driver. */
#define ENTER() \
  LOCK();       \
  TRY(driver_status())

/* Starts a function that needs a context in which no kernel has failed. */
#define ENTER_HEALTHY() \
  ENTER();              \
  TRY(sticky_error)

/* log.c */
__attribute__((format(printf, 1, 2))) void log_line(const char *format, ...);

/* devices.c */
CUresult check_device(int device);

/* contexts.c */
CUresult current_device(int *device);
CUresult device_of_context(CUcontext context, int *device);

/* memory.c */
enum memory_kind { PAGEABLE, PINNED, REGISTERED, MANAGED, DEVICE };
struct span {
  enum memory_kind kind;
  unsigned char *bytes; /* where the host can reach it */
};
CUresult reserve_memory(int device, size_t bytes);
CUresult find_span(CUdeviceptr address, size_t bytes, struct span *span);

/* holds.c. Work is pending while it carries the current epoch; a release starts the next. */
extern unsigned long epoch;
struct transfer {
  unsigned char *to;
  const unsigned char *from; /* NULL to write `fill` */
  unsigned char fill;
  size_t bytes;
  void *staging; /* freed afterwards */
};
void submit(struct transfer transfer, bool pending);
void block_host(void); /* lets go of the lock, so pointers to events go stale */

/* streams.c */
struct stream {
  uintptr_t name; /* in the log: 1, 2 or the handle */
  int device;
  bool blocking, destroyed;
  unsigned long held_in;
  CUgraph graph;    /* the one that it is capturing */
  size_t last_node; /* how many nodes that graph had after this stream's latest */
};
CUresult find_stream(CUstream handle, struct stream **stream);
CUresult find_stream_on(int device, CUstream handle, struct stream **stream);
bool next_work_is_pending(struct stream *stream);
bool device_is_held(int device);
void drain_device(int device);
void leave_capture(CUgraph graph);

/* captures.c. A check that fails has spoiled the captures that it conflicts with. */
CUresult spoil(CUgraph graph, CUresult error);
CUresult check_unsafe_call(void);             /* by the thread's and the captures' modes */
CUresult check_whole_context(int device);     /* for what concerns all of its streams */
CUresult check_usable(struct stream *stream); /* for anything that is queued */
CUresult check_waitable(struct stream *stream);
bool is_open(CUgraph graph);
void add_node(struct stream *stream, struct transfer transfer); /* of no bytes for a kernel */
void join(struct stream *waiter, struct stream *source, size_t last_node);

#pragma GCC visibility pop

#endif
