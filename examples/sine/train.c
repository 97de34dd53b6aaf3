// Runs an exported model, teaches it sin(x), and differentiates it: train MODEL.pt2 TRAINED.pt2
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <tensorx/tensorx.h>

enum { MOST_PARAMETERS = 16, STEPS = 600, SAMPLES = 64, SHOWN = 5 };

static void check(tx_status status) {
  if (status == TX_OK) return;
  fprintf(stderr, "%s\n", tx_last_error());
  exit(1);
}

// Prints the model's value at a few points, and its slope there by autograd.
static void show(const tx_program *model) {
  float at[SHOWN] = {-2, -1, 0, 1, 2}, values[SHOWN], slopes[SHOWN];
  tx_tensor *x, *y, *total, *slope;
  size_t count;
  check(tx_from_data(at, SHOWN, (int64_t[]){SHOWN}, 1, TX_FLOAT32, TX_CPU, &x));
  check(tx_requires_grad_(x, true));
  check(tx_program_forward(model, &x, 1, &y, 1, &count));
  check(tx_sum(y, &total));
  check(tx_gradients(&total, 1, &x, 1, NULL, 0, false, false, &slope, 1, &count));
  check(tx_copy_to_data(y, TX_FLOAT32, values, SHOWN));
  check(tx_copy_to_data(slope, TX_FLOAT32, slopes, SHOWN));
  puts("     x    model   sin x    slope   cos x");
  for (int i = 0; i < SHOWN; i++) {
    printf("%6.0f %8.3f %7.3f %8.3f %7.3f\n", at[i], values[i], sin(at[i]), slopes[i], cos(at[i]));
  }
  tx_release(x), tx_release(y), tx_release(total), tx_release(slope);
}

static tx_optimizer *adam_for(const tx_program *model) {
  tx_weights *weights;
  tx_tensor *parameters[MOST_PARAMETERS];
  tx_optimizer *adam;
  size_t count;
  check(tx_program_set_requires_grad(model, true));
  check(tx_program_parameters(model, &weights));
  check(tx_weights_tensors(weights, parameters, MOST_PARAMETERS, &count));
  check(tx_optimizer_new(TX_OPTIMIZER_ADAM, parameters, count, NULL, 0, &adam));
  while (count > 0) tx_release(parameters[--count]);
  tx_weights_release(weights);
  return adam;
}

static void train(const tx_program *model) {
  tx_optimizer *adam = adam_for(model);
  tx_tensor *x, *target, *y, *loss;
  tx_scalar error;
  size_t count;
  check(tx_linspace(tx_float(-3), tx_float(3), SAMPLES, TX_FLOAT32, TX_CPU, &x));
  check(tx_sin(x, &target));
  for (int step = 1; step <= STEPS; step++) {
    check(tx_program_forward(model, &x, 1, &y, 1, &count));
    check(tx_mse_loss(y, target, TX_REDUCTION_MEAN, &loss));
    check(tx_optimizer_zero_grad(adam, true));
    check(tx_backward(loss));
    check(tx_optimizer_set_lr(adam, 0.02 * (STEPS - step) / STEPS));
    check(tx_optimizer_step(adam));
    check(tx_item(loss, &error));
    if (step == 1 || step % 200 == 0) printf("  step %3d   loss %.6f\n", step, error.real);
    tx_release(y), tx_release(loss);
  }
  tx_release(x), tx_release(target);
  tx_optimizer_release(adam);
}

int main(int argc, char **argv) {
  if (argc != 3) return fputs("usage: train MODEL.pt2 TRAINED.pt2\n", stderr), 2;
  tx_program *model;
  check(tx_program_load(argv[1], NULL, TX_CPU, &model));
  puts("C runs it, and takes its slope by autograd:");
  show(model);
  puts("C trains it on sin x:");
  train(model);
  puts("Now it gives sin x, and its slope is cos x, which it was never shown:");
  show(model);
  check(tx_program_save(model, argv[2]));
  tx_program_release(model);
  return tx_live_tensor_count() != 0;
}
