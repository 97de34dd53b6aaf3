// Programs and weights from C: programs NESTED.pt2 WEIGHTS.pt
#include "check.h"

static const char *nested_path, *weights_path;

// WEIGHTS.pt has a `layer` of ones with no bias, so each output is the sum of a row.
static tx_program *with_new_weights(void) {
  tx_program *program;
  tx_weights *weights;
  const char *names[2];
  tx_tensor *tensors[2];
  size_t count;
  OK(tx_program_load(nested_path, NULL, TX_CPU, &program));
  OK(tx_weights_open(weights_path, &weights));
  OK(tx_weights_names(weights, names, 2, &count));
  OK(tx_weights_tensors(weights, tensors, 2, &count));
  FAILS(tx_program_load_state_dict(program, names, tensors, 1), TX_ERR_INVALID_ARGUMENT, "missing");
  OK(tx_program_load_state_dict(program, names, tensors, count));
  release_all(tensors, count);
  tx_weights_release(weights);
  return program;
}

static void nested_values_go_in_and_out_and_are_differentiated(void) {
  tx_program *program = with_new_weights();
  OK(tx_program_set_requires_grad(program, true));
  tx_tensor *x = floats(FLOATS(1, 2, 3, 4), INTS(1, 4)), *one = floats(FLOATS(1), INTS(1, 1));
  tx_tensor *row = floats(FLOATS(1, 2, 3, 4), INTS(4)), *two = floats(FLOATS(2), NULL, 0);
  const tx_value in_list = tx_value_tensor(row);
  const tx_value pair[] = {tx_value_tensor(one), tx_value_list(&in_list, 1)};
  const tx_value b[] = {tx_value_scalar(tx_int(7)), tx_value_tensor(row)};
  const tx_value extra[] = {tx_value_string("a"), tx_value_tensor(two), tx_value_string("b"),
                            tx_value_dict(b, 2)};
  tx_value result, args[] = {tx_value_tensor(x),
                             tx_value_tuple(pair, 2),
                             tx_value_scalar(tx_int(3)),
                             tx_value_keyword("extra", tx_value_dict(extra, 4)),
                             tx_value_keyword("mode", tx_value_string("fast")),
                             tx_value_keyword("absent", tx_value_none())};
  OK(tx_program_call(program, args, 6, &result));
  CHECK(holds(tx_value_find(&result, "y")->tensor, FLOATS(32, 33, 34, 35)));
  CHECK(tx_value_find(tx_value_find(&result, "y"), "z") == NULL);
  const tx_value *more = tx_value_find(&result, "more")->pointer;
  CHECK(more[1].kind == TX_KIND_TUPLE && more[1].count == 4);

  tx_weights *parameters;
  tx_tensor *bias, *gradient;
  OK(tx_backward(more[0].tensor));
  OK(tx_program_parameters(program, &parameters));
  OK(tx_weights_get(parameters, "layer.bias", &bias));
  OK(tx_grad(bias, &gradient));
  CHECK(holds(gradient, FLOATS(3, 3, 3, 3)));
  tx_value_release(&result);

  args[3].count = 3;
  FAILS(tx_program_call(program, args, 6, &result), TX_ERR_INVALID_ARGUMENT, "odd count");
  args[0] = tx_value_tuple(args, 1);
  FAILS(tx_program_call(program, args, 1, &result), TX_ERR_INVALID_ARGUMENT, "limit of 32");
  CHECK(result.kind == TX_KIND_NONE);
  RELEASE(x, one, row, two, bias, gradient);
  tx_weights_release(parameters);
  tx_program_release(program);
}

static void a_program_describes_itself(void) {
  tx_program *program = with_new_weights();
  tx_value inputs;
  int32_t kind;
  OK(tx_program_kind(program, &kind));
  OK(tx_program_inputs(program, &inputs));
  const tx_value *first = inputs.pointer, *shape = tx_value_find(first, "shape")->pointer;
  CHECK(kind == TX_PROGRAM_EXPORTED && inputs.count == 8);
  CHECK(strcmp(tx_value_find(first, "name")->pointer, "x") == 0);
  CHECK(shape[0].kind == TX_KIND_STRING && shape[1].integer == 4);
  tx_value_release(&inputs);
  tx_program_release(program);
}

int main(int argc, char **argv) {
  CHECK(argc == 3);
  nested_path = argv[1], weights_path = argv[2];
  RUN(nested_values_go_in_and_out_and_are_differentiated);
  RUN(a_program_describes_itself);
  return 0;
}
