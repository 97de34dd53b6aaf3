// An input is the list of an exported model's weights, on one line, and then its graph.
#include "exported.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  const uint8_t *end = memchr(data, '\n', size);
  const size_t first = end != NULL ? (size_t)(end - data) : 0;
  try_archive(data + first, size - first, data, first);
  return 0;
}
