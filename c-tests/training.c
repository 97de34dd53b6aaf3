// Optimizers, hooks, checkpoints and modes, through C's own callbacks.
#include "check.h"

typedef struct {
  tx_optimizer *optimizer;
  tx_tensor *x;
  int calls_left;
} Bowl;

// The sum of (x - 1)^2.
static tx_status bowl_loss(void *context, double *loss) {
  Bowl *bowl = context;
  tx_tensor *apart, *squares, *sum;
  if (bowl->calls_left-- == 0) return tx_callback_error("out of calls", NULL, NULL);
  OK(tx_optimizer_zero_grad(bowl->optimizer, true));
  OK(tx_add_scalar(bowl->x, tx_float(-1), &apart));
  OK(tx_mul(apart, apart, &squares));
  OK(tx_sum(squares, &sum));
  OK(tx_backward(sum));
  OK(tx_copy_to_data(sum, TX_FLOAT64, loss, 1));
  RELEASE(apart, squares, sum);
  return TX_OK;
}

static void column_major_memory_is_updated_where_it_lies(void) {
  double memory[] = {3, 5, 7, 9}, loss;
  const tx_optimizer_option rate = {"lr", 0.25}, search = {"strong_wolfe", 1}, typo = {"rl", 1};
  Bowl bowl = {NULL, NULL, 1};
  OK(tx_wrap(memory, (int64_t[]){2, 2}, (int64_t[]){1, 2}, 2, TX_FLOAT64, TX_CPU, false, NULL, NULL,
             &bowl.x));
  OK(tx_requires_grad_(bowl.x, true));
  FAILS(tx_optimizer_new(TX_OPTIMIZER_SGD, &bowl.x, 1, &typo, 1, &bowl.optimizer),
        TX_ERR_INVALID_ARGUMENT, "no option \"rl\"");
  OK(tx_optimizer_new(TX_OPTIMIZER_SGD, &bowl.x, 1, &rate, 1, &bowl.optimizer));
  OK(tx_optimizer_step_with(bowl.optimizer, bowl_loss, &bowl, &loss));
  CHECK(loss == 120 && memory[0] == 2 && memory[1] == 3 && memory[2] == 4);
  tx_optimizer_release(bowl.optimizer);

  OK(tx_optimizer_new(TX_OPTIMIZER_LBFGS, &bowl.x, 1, &search, 1, &bowl.optimizer));
  bowl.calls_left = 2;
  FAILS(tx_optimizer_step_with(bowl.optimizer, bowl_loss, &bowl, NULL), TX_ERR_CALLBACK,
        "out of calls");
  CHECK(memory[1] == 3);
  bowl.calls_left = 25;
  OK(tx_optimizer_step_with(bowl.optimizer, bowl_loss, &bowl, NULL));
  CHECK(fabs(memory[1] - 1) < 1e-9);
  tx_optimizer_release(bowl.optimizer);
  tx_release(bowl.x);
}

static tx_status negate(void *context, const tx_tensor *grad, tx_tensor **replacement) {
  (void)context;
  return tx_neg(grad, replacement);
}

static tx_status square(void *context, tx_tensor *const *inputs, size_t input_count,
                        tx_tensor **outputs, size_t output_count) {
  (void)context, (void)input_count, (void)output_count;
  return tx_mul(inputs[0], inputs[0], &outputs[0]);
}

static void a_hook_and_a_checkpoint_each_delete_their_context_once(void) {
  int deleted = 0;
  tx_tensor *x = floats(FLOATS(3), INTS(1)), *out[2], *grad;
  tx_hook *hook;
  OK(tx_requires_grad_(x, true));
  OK(tx_register_hook(x, negate, count_call, &deleted, &hook));
  OK(tx_checkpoint(square, count_call, &deleted, &x, 1, true, out, 2));
  OK(tx_backward(out[0]));
  OK(tx_grad(x, &grad));
  CHECK(out[1] == NULL && holds(grad, FLOATS(-6)) && deleted == 0);
  OK(tx_hook_remove(hook));
  CHECK(deleted == 1);
  tx_hook_release(hook);
  RELEASE(x, out[0], grad);
  CHECK(deleted == 2);
}

int main(void) {
  RUN(column_major_memory_is_updated_where_it_lies);
  RUN(a_hook_and_a_checkpoint_each_delete_their_context_once);
  return 0;
}
