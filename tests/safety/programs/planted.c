// Commits the fault that its argument names, for a sanitizer to catch.
#include "check.h"

// Out of line, so that no copy of the handle is left where LeakSanitizer looks.
static __attribute__((noinline)) void lose_handles(void) {
  for (int i = 0; i < 100; i++) floats(FLOATS(1), INTS(1));
}

static void read_a_result(const tx_tensor *t, bool released, int at) {
  tx_tensor *result;
  OK(tx_neg(t, &result));
  const float *elements = address_of(result);
  if (released) tx_release(result);
  printf("%g\n", elements[at]);
}

int main(int argc, char **argv) {
  tx_tensor *t = floats(FLOATS(1, 2), INTS(2));
  float room_for_one[1];
  CHECK(argc == 2);
  if (strcmp(argv[1], "leak") == 0) lose_handles();
  if (strcmp(argv[1], "double_release") == 0) tx_release(t);
  if (strcmp(argv[1], "short_buffer") == 0) tx_copy_to_data(t, TX_FLOAT32, room_for_one, 2);
  if (strcmp(argv[1], "overflow") == 0) printf("%d\n", INT32_MAX - 1 + argc);
  if (strcmp(argv[1], "read_after_release") == 0) read_a_result(t, true, 0);
  if (strcmp(argv[1], "read_past_the_end") == 0) read_a_result(t, false, 2);
  tx_release(t);
  return 0;
}
