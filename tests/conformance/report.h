// How the replays in C and C++ make inputs and print results.
#ifndef TENSORX_TESTS_REPORT_H
#define TENSORX_TESTS_REPORT_H

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tensorx/tensorx.h>

static inline void require(tx_status status) {
  if (status != TX_OK) fprintf(stderr, "%s\n", tx_last_error()), exit(1);
}

static inline double real_of(uint64_t word) {
  double real;
  memcpy(&real, &word, sizeof real);
  return real;
}

static inline uint64_t word_of(double real) {
  uint64_t word;
  memcpy(&word, &real, sizeof word);
  return word;
}

static inline void print_ints(const char *key, const int64_t *items, size_t count) {
  printf("\"%s\": [", key);
  for (size_t i = 0; i < count; i++) printf("%s%" PRId64, i ? ", " : "", items[i]);
  printf("], ");
}

static inline void print_tensor(const tx_tensor *t) {
  if (t == NULL) {
    printf("null");
    return;
  }
  const int64_t *shape, *strides;
  size_t ndim, length;
  int64_t numel;
  tx_dtype dtype;
  char name[32];
  uint64_t words[256];
  require(tx_ndim(t, &ndim) | tx_shape(t, &shape) | tx_strides(t, &strides) | tx_numel(t, &numel));
  require(tx_dtype_of(t, &dtype));
  require(tx_dtype_name(dtype, name, sizeof name, &length));
  require(numel > 128);
  const tx_dtype wide = name[0] == 'c'                     ? TX_COMPLEX128
                        : name[0] == 'u'                   ? TX_UINT64
                        : name[0] == 'f' || name[1] == 'f' ? TX_FLOAT64
                                                           : TX_INT64;
  require(tx_copy_to_data(t, wide, words, (size_t)numel));
  printf("{\"dtype\": \"%s\", ", name);
  print_ints("shape", shape, ndim);
  print_ints("strides", strides, ndim);
  printf("\"words\": [");
  for (int64_t i = 0; i < numel * wide.bits / 64; i++)
    printf("%s%" PRIu64, i ? ", " : "", words[i]);
  printf("]}");
}

static inline void print_scalar(tx_scalar x) {
  printf("{\"scalar\": [%d, %" PRIu64 ", %" PRIu64 ", %" PRIu64 "]}", (int)x.kind,
         (uint64_t)x.integer, word_of(x.real), word_of(x.imag));
}

static inline void print_bool(bool flag) { printf(flag ? "true" : "false"); }
static inline void print_int(int64_t number) { printf("%" PRId64, number); }
static inline void print_float(double real) { printf("{\"real\": %" PRIu64 "}", word_of(real)); }
static inline void print_failure(tx_status status) {
  printf("{\"statuses\": [%d]}\n", (int)status);
}

#endif
