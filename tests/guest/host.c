// A host with its own OpenMP, locale, threads, forks and exit. usage: host CASE
#define _GNU_SOURCE
#include <dirent.h>
#include <locale.h>
#include <omp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

static atomic_bool stop;
static atomic_int rounds;

static pthread_t start(void *(*body)(void *)) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, body, NULL) == 0);
  return thread;
}

static void finish(pthread_t thread) {
  stop = true;
  CHECK(pthread_join(thread, NULL) == 0);
}

static void *compute(void *unused) {
  tx_tensor *ones, *sum;
  OK(tx_ones(INTS(1 << 18), TX_FLOAT32, TX_CPU, &ones));
  OK(tx_sum(ones, &sum));
  CHECK(holds(sum, FLOATS(1 << 18)));
  RELEASE(ones, sum);
  return unused;
}

static int hosts_team(void) {
  int size = 0;
#pragma omp parallel
#pragma omp single
  size = omp_get_num_threads();
  return size;
}

static int threads_in_the_process(void) {
  int count = 0;
  DIR *tasks = opendir("/proc/self/task");
  for (struct dirent *task; (task = readdir(tasks)) != NULL;) count += task->d_name[0] != '.';
  closedir(tasks);
  return count;
}

static void *keep_own_count(void *unused) {
  const int count = omp_get_num_procs() + 3;
  omp_set_num_threads(count);
  compute(NULL);
  CHECK(hosts_team() == count);
  OK(tx_set_num_threads(2));
  compute(NULL);
  CHECK(hosts_team() == count);
  omp_set_num_threads(3);
  compute(NULL);
  CHECK(hosts_team() == 3);
  return unused;
}

static void openmp_count_stays(void) {
  keep_own_count(NULL);
  finish(start(keep_own_count));
}

static int asked;

// OpenMP's workers stay, so their number shows how many an operator used.
static void *count_workers(void *unused) {
  int64_t count;
  omp_set_num_threads(7);
  const int before = threads_in_the_process();
  compute(NULL);
  CHECK(threads_in_the_process() - before == asked - 1);
  OK(tx_num_threads(&count));
  CHECK(count == asked && omp_get_max_threads() == 7);
  return unused;
}

static void our_count_holds_on_every_thread(void) {
  for (asked = 1; asked <= 3; asked += 2) {
    OK(tx_set_num_threads(asked));
    finish(start(count_workers));
  }
}

static void operators_run_inside_a_parallel_region(void) {
#pragma omp parallel num_threads(3)
  {
    const int count = omp_get_max_threads();
    compute(NULL);
    CHECK(omp_get_max_threads() == count && omp_get_num_threads() == 3);
  }
}

static void *print_with_a_comma(void *unused) {
  do {
    char text[8];
    snprintf(text, sizeof text, "%.1f", 0.5);
    CHECK(strcmp(text, "0,5") == 0);
    usleep(200);
  } while (!stop);
  return unused;
}

static void decimal_comma(void) {
  CHECK(setlocale(LC_NUMERIC, "comma") != NULL);
  const pthread_t printer = start(print_with_a_comma);
  tx_tensor *x = floats(FLOATS(-100), INTS(1));
  tx_value result;
  size_t count;
  OK(tx_call("aten::leaky_relu", (tx_value[]){tx_value_tensor(x)}, 1, &result, 1, &count));
  CHECK(holds(result.tensor, FLOATS(-1)));
  finish(printer);
  print_with_a_comma(NULL);
}

// On a slow machine the fork may not wait long enough, and then the child gets an error.
static void a_child_draws_or_is_told_why_not(void) {
  int status;
  const pid_t child = fork();
  if (child == 0) {
    tx_tensor *x;
    alarm(120);
    _exit(tx_randn(INTS(1 << 16), TX_FLOAT32, TX_CPU, &x) && !strstr(tx_last_error(), "forked"));
  }
  CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void fork_during_the_first_operator(void) {
  const pthread_t loader = start(compute);
  for (int i = 0; i < 3; i++) {
    usleep(20000);
    a_child_draws_or_is_told_why_not();
  }
  finish(loader);
}

static void *draw(void *unused) {
  for (tx_tensor *x; !stop; rounds++) {
    OK(tx_randn(INTS(1 << 18), TX_FLOAT32, TX_CPU, &x));
    tx_release(x);
  }
  return unused;
}

static void wait_for_rounds(int more) {
  for (const int until = rounds + more; rounds < until;) usleep(1000);
}

static void fork_during_random_draws(void) {
  const pthread_t drawer = start(draw);
  for (int i = 0; i < 8; i++) {
    wait_for_rounds(1);
    a_child_draws_or_is_told_why_not();
  }
  finish(drawer);
}

static void *differentiate_for_ever(void *unused) {
  for (;; rounds++) {
    tx_tensor *ones = NULL, *x = NULL, *y = NULL;
    if (!tx_ones(INTS(8), TX_FLOAT64, TX_CPU, &ones) && !tx_set_requires_grad(ones, true, &x) &&
        !tx_sum(x, &y))
      tx_backward(y);
    RELEASE(ones, x, y);
  }
  return unused;
}

static void return_while_threads_call(void) {
  for (int i = 0; i < 3; i++) start(differentiate_for_ever);
  wait_for_rounds(300);
}

static void *exit_soon(void *unused) {
  wait_for_rounds(300);
  exit(0);
  return unused;
}

static void exit_on_another_thread(void) {
  start(differentiate_for_ever);
  start(exit_soon);
  differentiate_for_ever(NULL);
}

static pthread_t worker;

static void join_the_worker(void) { finish(worker); }

static void *draw_until_it_fails(void *unused) {
  for (tx_tensor *x; !stop && !tx_randn(INTS(8), TX_FLOAT32, TX_CPU, &x); rounds++) tx_release(x);
  return unused;
}

static void exit_waits_for_a_worker(void) {
  worker = start(draw_until_it_fails);
  wait_for_rounds(10);
  atexit(join_the_worker);
}

int main(int argc, char **argv) {
#define CASE(name) \
  if (argc == 2 && strcmp(argv[1], #name) == 0) return name(), 0
  CASE(openmp_count_stays);
  CASE(our_count_holds_on_every_thread);
  CASE(operators_run_inside_a_parallel_region);
  CASE(decimal_comma);
  CASE(fork_during_the_first_operator);
  CASE(fork_during_random_draws);
  CASE(return_while_threads_call);
  CASE(exit_on_another_thread);
  CASE(exit_waits_for_a_worker);
  return 2;
}
