// What the replay in C keeps for the length of a case.
#include "report.h"

static tx_tensor *held[256], *list[64];
static size_t held_count, count;
static tx_generator *generator;
static tx_weights *weights;
static char text[4096];

static void hold(tx_tensor *t) { held[held_count++] = t; }

static tx_tensor *input(uint64_t *words, tx_dtype carrier, const int64_t *shape,
                        const int64_t *strides, size_t ndim, bool read_only, tx_dtype dtype) {
  tx_tensor *wrapped, *t;
  require(tx_wrap(words, shape, strides, ndim, carrier, TX_CPU, read_only, NULL, NULL, &wrapped));
  require(tx_to_dtype(wrapped, dtype, &t));
  tx_release(wrapped);
  hold(t);
  return t;
}

static tx_generator *seeded(uint64_t seed) {
  require(tx_generator_new(seed, TX_CPU, &generator));
  return generator;
}

static tx_device device_named(const char *name) {
  tx_device device;
  require(tx_device_from_name(name, &device));
  return device;
}

static bool succeeds(tx_status status) {
  if (status != TX_OK) print_failure(status);
  tx_generator_release(generator);
  generator = NULL;
  return status == TX_OK;
}

static void print_list(void) {
  printf("[");
  for (size_t i = 0; i < count; i++)
    printf("%s", i ? ", " : ""), print_tensor(list[i]), hold(list[i]);
  printf("]");
}

static void end_case(void) {
  while (held_count > 0) tx_release(held[--held_count]);
  uint64_t bytes;
  require(tx_live_bytes(TX_CPU, &bytes));
  if (tx_live_tensor_count() != 0 || bytes != 0) fputs("a case has leaked\n", stderr), exit(1);
}
