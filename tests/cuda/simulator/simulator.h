/* What a test can do to the simulated driver. The simulated libcuda.so.1 exports these. */
#ifndef SIMULATOR_H
#define SIMULATOR_H

#include <stddef.h>

/* Appends a line to the log, in order with the driver's own. */
void simulator_mark(const char *text);

/* Queues an endless kernel on `stream`. Later copies and events on that stream, and on streams
 * that wait for it, stay pending until simulator_release. A host thread that waits for them logs
 * "host_blocked"; it then sleeps if `strict`, and otherwise releases everything itself.
 * Returns a CUresult. */
int simulator_hold(int device, void *stream, int strict);

/* If a host thread waits on one of the present strict holds, the holds end after this long. */
void simulator_limit_holds(int milliseconds);

/* Ends every hold and runs the pending work in order. */
void simulator_release(void);

/* Returns once some thread sleeps on a strict hold. */
void simulator_await_blocked_host(void);

/* Fails as a kernel does: every later use of a stream, an event or memory gives `error`. */
void simulator_break(int error);

/* Makes the next wait for an event give `error`, with the event still pending. */
void simulator_fail_next_wait(int error);

/* Sets how much of a device's memory other processes use. */
void simulator_occupy(int device, size_t bytes);

/* Tears the driver down as process exit does: calls then give CUDA_ERROR_DEINITIALIZED. */
void simulator_shut_down(void);

/* How many events exist. */
size_t simulator_live_events(void);

#endif
