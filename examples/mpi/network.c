#include "network.h"

enum { PIXELS = 64, HIDDEN = 64, CLASSES = 10 };

tx_status network_init(Network *net, uint64_t seed) {
  static const int64_t shapes[PARAMS][2] = {
      {HIDDEN, PIXELS}, {HIDDEN}, {CLASSES, HIDDEN}, {CLASSES}};
  tx_status status;
  tx_tensor *noise = NULL;
  *net = (Network){0};
  TRY(tx_manual_seed(seed));
  for (int i = 0; i < PARAMS; i++) {
    tx_release(noise);
    TRY(tx_randn(shapes[i], i % 2 ? 1 : 2, TX_FLOAT32, TX_CPU, &noise));
    TRY(tx_mul_scalar_(noise, tx_float(0.125)));
    TRY(tx_set_requires_grad(noise, true, &net->params[i]));
  }
  const tx_optimizer_option options[] = {{"lr", 0.01}, {"weight_decay", 0.1}};
  TRY(tx_optimizer_new(TX_OPTIMIZER_ADAMW, net->params, PARAMS, options, 2, &net->optimizer));
done:
  tx_release(noise);
  return status;
}

void network_release(Network *net) {
  tx_optimizer_release(net->optimizer);
  for (int i = 0; i < PARAMS; i++) tx_release(net->params[i]);
}

tx_status network_backward(Network *net, const tx_tensor *images, const tx_tensor *labels) {
  tx_status status;
  tx_tensor *hidden = NULL, *logits = NULL, *loss = NULL;
  TRY(tx_linear(images, net->params[0], net->params[1], &hidden));
  TRY(tx_tanh_(hidden));
  TRY(tx_linear(hidden, net->params[2], net->params[3], &logits));
  TRY(tx_cross_entropy_loss(logits, labels, TX_REDUCTION_MEAN, -100, 0.1, &loss));
  TRY(tx_backward(loss));
done:
  tx_release(hidden);
  tx_release(logits);
  tx_release(loss);
  return status;
}

tx_status network_update(Network *net) {
  const tx_status status = tx_optimizer_step(net->optimizer);
  return status != TX_OK ? status : tx_optimizer_zero_grad(net->optimizer, true);
}
