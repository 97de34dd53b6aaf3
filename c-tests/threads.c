// Many threads, and a forked child.
#define _POSIX_C_SOURCE 200809L
#include <malloc.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

#if !__GLIBC_PREREQ(2, 33)
#define mallinfo2 mallinfo
#endif

enum { THREADS = 8, ROUNDS = 200 };

static pthread_barrier_t together;
static tx_tensor *shared, *inner, *made[THREADS];

static void run_threads(void *(*body)(void *)) {
  pthread_t threads[THREADS];
  for (intptr_t i = 0; i < THREADS; i++)
    CHECK(pthread_create(&threads[i], NULL, body, (void *)i) == 0);
  for (int i = 0; i < THREADS; i++) CHECK(pthread_join(threads[i], NULL) == 0);
}

static void *first_operator(void *argument) {
  const intptr_t me = (intptr_t)argument;
  char number[16];
  tx_tensor *out;
  pthread_barrier_wait(&together);
  OK(tx_add_scalar(shared, tx_int(me), &made[me]));
  CHECK(holds(made[me], FLOATS(1.0f + (float)me)));
  CHECK(tx_unsqueeze(shared, 100 + me, &out) == TX_ERR_INDEX);
  pthread_barrier_wait(&together);
  snprintf(number, sizeof number, "got %d", 100 + (int)me);
  CHECK(strstr(tx_last_error(), number) != NULL);
  tx_release(made[(me + 1) % THREADS]);
  return NULL;
}

static void threads_race_to_the_first_operator_and_keep_their_own_errors(void) {
  shared = floats(FLOATS(1), INTS(1));
  run_threads(first_operator);
  tx_release(shared);
}

static void *no_grad_on_odd_threads(void *argument) {
  const bool recording = (intptr_t)argument % 2 == 0;
  bool recorded;
  tx_tensor *y;
  if (!recording) OK(tx_set_grad_enabled(false));
  pthread_barrier_wait(&together);
  OK(tx_exp(shared, &y));
  OK(tx_requires_grad(y, &recorded));
  CHECK(recorded == recording);
  tx_release(y);
  return NULL;
}

static void *use_one_gradient(void *argument) {
  pthread_barrier_wait(&together);
  for (int round = 0; round < ROUNDS; round++) {
    tx_tensor *target = round % 2 == 0 ? shared : inner, *t = NULL;
    switch ((intptr_t)argument % 4) {
      case 0:
        OK(tx_backward_with(inner, NULL, true));
        break;
      case 1:
        OK(tx_zero_grad_set_to_none(target));
        break;
      case 2:
        OK(tx_grad(target, &t));
        break;
      default:
        OK(tx_ones_like(target, &t));
        OK(tx_set_grad(target, t));
    }
    tx_release(t);
  }
  return NULL;
}

static void grad_mode_is_per_thread_and_a_gradient_is_guarded(void) {
  tx_tensor *plain = floats(FLOATS(1), INTS(1));
  OK(tx_set_requires_grad(plain, true, &shared));
  OK(tx_neg(shared, &inner));
  OK(tx_retain_grad(inner));
  run_threads(no_grad_on_odd_threads);
  run_threads(use_one_gradient);
  RELEASE(plain, shared, inner);
}

// Sizes on both sides of each that the backend keeps spare blocks for.
static void *make_and_pass_on(void *argument) {
  const intptr_t me = (intptr_t)argument;
  for (int64_t count = 1; count < 300; count++) {
    tx_tensor *sum, *theirs;
    OK(tx_full(&count, 1, tx_int(me), TX_FLOAT32, TX_CPU, &made[me]));
    CHECK((uintptr_t)address_of(made[me]) % 64 == 0);
    pthread_barrier_wait(&together);
    theirs = made[(me + 1) % THREADS];
    pthread_barrier_wait(&together);
    OK(tx_sum(theirs, &sum));
    CHECK(holds(sum, FLOATS((float)((me + 1) % THREADS * count))));
    RELEASE(sum, theirs);
  }
  return NULL;
}

static void small_tensors_move_between_threads_that_end(void) {
  size_t warm = 0;
  for (int round = 0; round < 6; round++) {
    run_threads(make_and_pass_on);
    if (round == 1) warm = mallinfo2().uordblks;
  }
  CHECK(mallinfo2().uordblks < warm + 64 * 1024);
}

static void sum_a_million_ones(void) {
  tx_tensor *ones, *sum;
  OK(tx_ones(INTS(1 << 20), TX_FLOAT32, TX_CPU, &ones));
  OK(tx_sum(ones, &sum));
  CHECK(holds(sum, FLOATS(1 << 20)));
  RELEASE(ones, sum);
}

static void a_child_computes_after_its_parent_used_threads(void) {
  int status;
  OK(tx_set_num_threads(2));
  sum_a_million_ones();
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);
    sum_a_million_ones();
    _exit(0);
  }
  CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 0);
}

int main(void) {
  CHECK(pthread_barrier_init(&together, NULL, THREADS) == 0);
  RUN(threads_race_to_the_first_operator_and_keep_their_own_errors);
  RUN(grad_mode_is_per_thread_and_a_gradient_is_guarded);
  RUN(small_tensors_move_between_threads_that_end);
  RUN(a_child_computes_after_its_parent_used_threads);
  return 0;
}
