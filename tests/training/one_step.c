// Resumes Adam on a model from the state in a file, takes one step, and saves the model.
#include <stdio.h>
#include <stdlib.h>
#include <tensorx/tensorx.h>

#define OK(call) ((call) == TX_OK ? (void)0 : (fputs(#call "\n", stderr), exit(1)))

enum { ROOM = 64 };

int main(void) {
  tx_program *model;
  tx_weights *parameters, *state;
  tx_optimizer *adam;
  tx_tensor *tensors[ROOM], *x, *loss;
  const char *names[ROOM];
  const int64_t shape[] = {1, 2};
  size_t count;
  OK(tx_program_load("model.pt2", NULL, TX_CPU, &model));
  OK(tx_program_set_requires_grad(model, true));
  OK(tx_program_parameters(model, &parameters));
  OK(tx_weights_tensors(parameters, tensors, ROOM, &count));
  OK(tx_optimizer_new(TX_OPTIMIZER_ADAM, tensors, count, NULL, 0, &adam));

  OK(tx_weights_open("state.safetensors", &state));
  OK(tx_weights_names(state, names, ROOM, &count));
  OK(tx_weights_tensors(state, tensors, ROOM, &count));
  OK(tx_optimizer_load_state_dict(adam, names, tensors, count));

  OK(tx_ones(shape, 2, TX_FLOAT32, TX_CPU, &x));
  OK(tx_program_forward(model, &x, 1, &loss, 1, &count));
  OK(tx_backward(loss));
  OK(tx_optimizer_step(adam));
  OK(tx_program_save(model, "resumed.pt2"));
  return 0;
}
