// Defines lab::cube in an extension, unloads that, and differentiates a program that holds it.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <tensorx/tensorx.h>

static void ok(tx_status status) {
  if (status != TX_OK) exit(fprintf(stderr, "%s\n", tx_last_error()) != 0);
}

int main(int argc, char **argv) {
  void *extension = dlopen("./libcube.so", RTLD_NOW);
  ok(((tx_status(*)(void))dlsym(extension, "define_cube"))());
  dlclose(extension);

  tx_program *program;
  tx_tensor *x, *y, *total, *gradient;
  double values[] = {1, 2};
  size_t count;
  ok(tx_program_load(argv[argc - 1], NULL, TX_CPU, &program));
  ok(tx_from_data(values, 2, (int64_t[]){2}, 1, TX_FLOAT64, TX_CPU, &x));
  ok(tx_requires_grad_(x, true));
  ok(tx_program_forward(program, &x, 1, &y, 1, &count));
  ok(tx_sum(y, &total));
  ok(tx_backward(total));
  ok(tx_grad(x, &gradient));
  ok(tx_copy_to_data(gradient, TX_FLOAT64, values, 2));
  printf("%g %g\n", values[0], values[1]);
  // It exits with a graph alive.
  ok(tx_program_forward(program, &x, 1, &y, 1, &count));
}
