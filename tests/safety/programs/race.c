// Two threads write one tensor: in turn, or with "race" as the argument at the same time.
#include <pthread.h>

#include "check.h"

static tx_tensor *shared;

static void *overwrite(void *unused) {
  OK(tx_copy_from_data(shared, TX_FLOAT64, LIST(double, 1, 2)));
  return unused;
}

int main(int argc, char **argv) {
  const bool races = argc == 2 && strcmp(argv[1], "race") == 0;
  pthread_t first, second;
  shared = floats(FLOATS(0, 0), INTS(2));
  CHECK(pthread_create(&first, NULL, overwrite, NULL) == 0);
  if (!races) pthread_join(first, NULL);
  CHECK(pthread_create(&second, NULL, overwrite, NULL) == 0);
  if (races) pthread_join(first, NULL);
  pthread_join(second, NULL);
  tx_release(shared);
  return 0;
}
