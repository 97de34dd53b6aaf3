// What the memory hooks do for a process whose address space is really full, and across a fork.
#define _POSIX_C_SOURCE 200809L
#include <pthread.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

// Each tensor has 128 MiB.
#define LARGE INTS(1 << 25)

static tx_tensor *garbage[4];
static tx_optimizer *optimizer;
static int exhaustions;

static void release_garbage(void *context, tx_device device, int32_t pressure) {
  (void)context, (void)device;
  if (pressure != TX_PRESSURE_EXHAUSTED) return;
  exhaustions++;
  release_all(garbage, 4);
  memset(garbage, 0, sizeof garbage);
  // This would wait for ever if the hook ran under the optimizer's lock.
  if (optimizer != NULL) OK(tx_optimizer_set_lr(optimizer, 0.5));
}

static void limit_to(rlim_t bytes) {
  struct rlimit limit;
  CHECK(getrlimit(RLIMIT_AS, &limit) == 0);
  limit.rlim_cur = bytes < limit.rlim_max ? bytes : limit.rlim_max;
  CHECK(setrlimit(RLIMIT_AS, &limit) == 0);
}

// Leaves no room for a large tensor, but for what the hook can release.
static void fill_memory(void) {
  limit_to(RLIM_INFINITY);
  for (int i = 0; i < 4; i++) OK(tx_zeros(LARGE, TX_FLOAT32, TX_CPU, &garbage[i]));
  unsigned long pages;
  FILE *file = fopen("/proc/self/statm", "r");
  CHECK(fscanf(file, "%lu", &pages) == 1 && fclose(file) == 0);
  limit_to(pages * sysconf(_SC_PAGESIZE) + (64 << 20));
  exhaustions = 0;
}

static void an_operator_is_tried_again_where_that_is_safe(void) {
  tx_tensor *one = floats(FLOATS(1), INTS(1)), *ones, *t, *last;
  tx_scalar value;
  OK(tx_expand(one, LARGE, &ones));
  fill_memory();
  OK(tx_add(ones, ones, &t));
  OK(tx_select(t, 0, -1, &last));
  OK(tx_item(last, &value));
  CHECK(exhaustions == 1 && value.real == 2);
  RELEASE(t, last);

  fill_memory();
  OK(tx_zeros(LARGE, TX_FLOAT32, TX_CPU, &t));
  CHECK(exhaustions == 1);
  tx_release(t);

  // It may have drawn random numbers. The hook has still made room for the caller's own next try.
  fill_memory();
  FAILS(tx_dropout(ones, 0.5, true, &t), TX_ERR_OUT_OF_MEMORY, "dropout");
  CHECK(exhaustions == 1 && garbage[0] == NULL);

  fill_memory();
  FAILS(tx_ones(INTS(1LL << 40), TX_FLOAT32, TX_CPU, &t), TX_ERR_OUT_OF_MEMORY, "ones");
  CHECK(exhaustions == 1);
  RELEASE(one, ones);
}

static void a_backward_pass_by_name_is_not_run_twice(void) {
  tx_tensor *one = floats(FLOATS(1), INTS(1)), *leaves[2], *ones, *squares, *sum, *loss, *grad;
  limit_to(RLIM_INFINITY);
  for (int i = 0; i < 2; i++) OK(tx_set_requires_grad(one, true, &leaves[i]));
  OK(tx_expand(leaves[0], LARGE, &ones));
  OK(tx_mul(ones, ones, &squares));
  OK(tx_sum(squares, &sum));
  OK(tx_add(sum, leaves[1], &loss));
  fill_memory();
  // The second leaf has its gradient by the time that the first one's finds no memory.
  const tx_value inputs[] = {tx_value_tensor(leaves[0]), tx_value_tensor(leaves[1])};
  const tx_value args[] = {tx_value_tensor(loss), tx_value_list(inputs, 2), tx_value_none(),
                           tx_value_scalar(tx_bool(true))};
  size_t count;
  const tx_status status = tx_call("aten::_backward", args, 4, NULL, 0, &count);
  tx_scalar value;
  OK(tx_grad(leaves[1], &grad));
  OK(tx_item(grad, &value));
  CHECK(value.real == 1 && status == TX_ERR_OUT_OF_MEMORY && exhaustions == 1);
  RELEASE(one, leaves[0], leaves[1], ones, squares, sum, loss, grad);
}

static void a_file_that_finds_no_room_runs_the_hook(void) {
  tx_weights *weights;
  char path[32];
  FILE *file = tmpfile();
  CHECK(file && fwrite("\2\0\0\0\0\0\0\0{}", 10, 1, file) == 1 && fflush(file) == 0);
  CHECK(ftruncate(fileno(file), 1LL << 32) == 0);
  snprintf(path, sizeof path, "/proc/self/fd/%d", fileno(file));
  fill_memory();
  CHECK(tx_weights_open(path, &weights) == TX_ERR_OUT_OF_MEMORY);
  CHECK(exhaustions == 1 && fclose(file) == 0);
}

static void the_hook_waits_until_no_lock_is_held(void) {
  tx_tensor *values, *param, *grad;
  limit_to(RLIM_INFINITY);
  OK(tx_zeros(LARGE, TX_FLOAT32, TX_CPU, &values));
  OK(tx_zeros(LARGE, TX_FLOAT32, TX_CPU, &grad));
  OK(tx_set_requires_grad(values, true, &param));
  OK(tx_set_grad(param, grad));
  OK(tx_optimizer_new(TX_OPTIMIZER_ADAM, &param, 1, NULL, 0, &optimizer));
  fill_memory();
  CHECK(tx_optimizer_step(optimizer) == TX_ERR_OUT_OF_MEMORY);
  double lr;
  OK(tx_optimizer_get_option(optimizer, 0, "lr", &lr));
  CHECK(exhaustions == 1 && lr == 0.5);
  limit_to(RLIM_INFINITY);
  tx_optimizer_release(optimizer);
  optimizer = NULL;
  RELEASE(values, param, grad);
}

static void wrap_and_release(void) {
  static float data[4096];
  int deleted = 0;
  tx_tensor *t;
  OK(tx_wrap(data, (int64_t[]){4096}, NULL, 1, TX_FLOAT32, TX_CPU, false, count_call, &deleted,
             &t));
  tx_release(t);
}

static pthread_mutex_t forking = PTHREAD_MUTEX_INITIALIZER;

static void *keep_wrapping(void *unused) {
  while (pthread_mutex_trylock(&forking) != 0) wrap_and_release();
  return unused;
}

static void a_child_inherits_no_lock_of_the_counts(void) {
  pthread_t thread;
  CHECK(!pthread_mutex_lock(&forking) && !pthread_create(&thread, NULL, keep_wrapping, NULL));
  for (int i = 0, status; i < 200; i++) {
    if (fork() == 0) alarm(20), wrap_and_release(), _exit(0);
    CHECK(wait(&status) > 0 && status == 0);
  }
  CHECK(!pthread_mutex_unlock(&forking) && !pthread_join(thread, NULL));
}

int main(void) {
  alarm(300);
  RUN(a_child_inherits_no_lock_of_the_counts);
  OK(tx_set_num_threads(1));
  OK(tx_register_memory_hook(release_garbage, NULL, NULL, NULL));
  RUN(an_operator_is_tried_again_where_that_is_safe);
  RUN(a_backward_pass_by_name_is_not_run_twice);
  RUN(a_file_that_finds_no_room_runs_the_hook);
  RUN(the_hook_waits_until_no_lock_is_held);
  return 0;
}
