// Opens an input as a file of weights, and as the pickle in one, and reads all that is accepted.
#include "zip.h"

static void read_weights(const void *bytes, size_t size) {
  const char *names[64];
  size_t count;
  tx_weights *weights;
  const tx_status status = tx_weights_from_bytes(bytes, size, &weights);
  require_no_fault(status);
  REQUIRE((status == TX_OK) == (weights != NULL));
  if (tx_weights_names(weights, names, COUNT(names), &count) != TX_OK) count = 0;
  for (size_t i = 0; i < count; i++) {
    tx_tensor *tensor, *copy;
    int64_t elements;
    REQUIRE(tx_weights_get(weights, names[i], &tensor) == TX_OK);
    REQUIRE(tx_numel(tensor, &elements) == TX_OK);
    // A stride of 0 makes a tensor of any size, whose copy only takes time.
    if (elements < 1 << 16) {
      require_no_fault(tx_weights_copy(weights, names[i], TX_CPU, &copy));
      tx_release(copy);
    }
    tx_release(tensor);
  }
  tx_weights_release(weights);
}

static void ignore(void *context, const char *message) { (void)message, (void)context; }

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static zip archive;
  tx_set_warning_handler(ignore, NULL, NULL);
  read_weights(data, size);
  zip_add(&archive, "a/data.pkl", data, size);
  zip_add(&archive, "a/data/0", kStorage, sizeof kStorage);
  zip_add(&archive, "a/data/1", kStorage, 7);
  zip_add_text(&archive, "a/byteorder", size % 4 == 0 ? "big" : "little");
  read_weights(archive.bytes, zip_finish(&archive));
  REQUIRE(tx_live_tensor_count() == 0);
  return 0;
}
