// Loads an exported archive from its two JSON files, and runs it on inputs that it describes.
#ifndef TENSORX_FUZZ_EXPORTED_H
#define TENSORX_FUZZ_EXPORTED_H

#include "zip.h"

// Each dim that may vary is 6.
static inline tx_tensor *input_for(const tx_value *port) {
  const tx_value *dims = tx_value_find(port, "shape");
  int64_t shape[3] = {0}, elements = 1;
  size_t ndim = 0;
  for (; ndim < dims->count && ndim < COUNT(shape); ndim++) {
    const tx_value *dim = (const tx_value *)dims->pointer + ndim;
    shape[ndim] = dim->kind == TX_KIND_STRING ? 6 : dim->integer & 15;
    elements *= shape[ndim];
  }
  static const int64_t zeros[15 * 15 * 15];
  const tx_dtype dtype = ndim == 0 && dims->kind == TX_KIND_NONE ? TX_INT64 : TX_FLOAT32;
  tx_tensor *tensor;
  REQUIRE(tx_from_data(zeros, (size_t)elements, shape, ndim, dtype, TX_CPU, &tensor) == TX_OK);
  return tensor;
}

static inline void run_program(const tx_program *program) {
  tx_value ports;
  tx_tensor *inputs[16], *outputs[16];
  size_t count = 0, given;
  REQUIRE(tx_program_outputs(program, &ports) == TX_OK);
  tx_value_release(&ports);
  REQUIRE(tx_program_inputs(program, &ports) == TX_OK);
  for (size_t i = 0; i < ports.count && i < COUNT(inputs); i++) {
    const tx_value *port = (const tx_value *)ports.pointer + i;
    const bool is_fixed = tx_value_find(port, "value")->kind != TX_KIND_NONE ||
                          strcmp(tx_value_find(port, "type")->pointer, "None") == 0;
    if (!is_fixed) inputs[count++] = input_for(port);
  }
  const tx_status status = tx_program_run(program, inputs, count, outputs, COUNT(outputs), &given);
  require_no_fault(status);
  while (status == TX_OK && given > 0) tx_release(outputs[--given]);
  while (count > 0) tx_release(inputs[--count]);
  tx_value_release(&ports);
}

static inline void ignore(void *context, const char *message) { (void)message, (void)context; }

static inline void try_archive(const void *graph, size_t graph_size, const void *weights,
                               size_t weights_size) {
  static zip archive;
  zip_add_text(&archive, "a/archive_format", "pt2");
  zip_add_text(&archive, "a/archive_version", "0");
  zip_add(&archive, "a/models/model.json", graph, graph_size);
  zip_add(&archive, "a/data/weights/model_weights_config.json", weights, weights_size);
  zip_add(&archive, "a/data/weights/w", kStorage, sizeof kStorage);
  zip_add_text(&archive, "a/data/constants/model_constants_config.json", "{\"config\":{}}");
  tx_program *program;
  tx_set_warning_handler(ignore, NULL, NULL);
  const size_t size = zip_finish(&archive);
  const tx_status status = tx_program_from_bytes(archive.bytes, size, NULL, TX_CPU, &program);
  require_no_fault(status);
  if (status == TX_OK) run_program(program);
  tx_program_release(program);
  REQUIRE(tx_live_tensor_count() == 0);
}

#endif
