#include <stdio.h>
#include <tensorx/tensorx.h>

int main(void) {
  float in[] = {1, 2, 3}, out[2];
  tx_program *model = NULL;
  tx_tensor *x = NULL, *y = NULL;
  tx_status failed = tx_program_load("model.pt2", NULL, TX_CPU, &model);
  if (!failed) failed = tx_from_data(in, 3, (int64_t[]){1, 3}, 2, TX_FLOAT32, TX_CPU, &x);
  if (!failed) failed = tx_program_run(model, &x, 1, &y, 1, &(size_t){0});
  if (!failed) failed = tx_copy_to_data(y, TX_FLOAT32, out, 2);
  failed ? fprintf(stderr, "%s\n", tx_last_error()) : printf("%g %g\n", out[0], out[1]);
  tx_release(x), tx_release(y), tx_program_release(model);
  return failed != TX_OK;
}
