// The digits network and its optimizer. Nothing here knows of MPI.
#pragma once

#include <tensorx/tensorx.h>

// Goes to the function's clean-up if `call` fails.
#define TRY(call)                              \
  do {                                         \
    if ((status = (call)) != TX_OK) goto done; \
  } while (0)

enum { PARAMS = 4 };

typedef struct {
  tx_tensor *params[PARAMS];
  tx_optimizer *optimizer;
} Network;

// Draws the weights from `seed`. Release `net` whether or not this fails.
tx_status network_init(Network *net, uint64_t seed);
void network_release(Network *net);

// Gives the parameters the gradients of the mean loss on these rows.
tx_status network_backward(Network *net, const tx_tensor *images, const tx_tensor *labels);

// Takes one AdamW step with the gradients, and drops them.
tx_status network_update(Network *net);
