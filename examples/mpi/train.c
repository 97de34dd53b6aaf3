// Trains the digits network on every rank's share of the images:
// mpirun -n 2 train DIGITS.safetensors WEIGHTS.safetensors
#include <stdio.h>
#include <tensorx/mpi.h>

#include "network.h"

enum { STEPS = 50 };

// This rank's rows of a mapped tensor, and which share of all they are.
static tx_status own_rows(const tx_safetensors *file, const char *name, int rank, int ranks,
                          double *share, tx_tensor **out) {
  tx_status status;
  tx_tensor *all = NULL;
  size_t ndim;
  const int64_t *shape;
  TRY(tx_safetensors_get(file, name, &all));
  TRY(tx_ndim(all, &ndim));
  TRY(tx_shape(all, &shape));
  const int64_t rows = ndim > 0 ? shape[0] : 0;
  const int64_t first = rows * rank / ranks, end = rows * (rank + 1) / ranks;
  TRY(tx_narrow(all, 0, first, end - first, out));
  *share = (double)(end - first) / (double)rows;
done:
  tx_release(all);
  return status;
}

static tx_status train(const char *digits, const char *weights, int rank, int ranks) {
  static const char *const names[PARAMS] = {"w1", "b1", "w2", "b2"};
  tx_status status;
  Network net;
  tx_safetensors *file = NULL;
  tx_tensor *images = NULL, *labels = NULL;
  double share = 0;
  TRY(network_init(&net, (uint64_t)rank));
  TRY(tx_mpi_broadcast_parameters(net.params, PARAMS, 0, MPI_COMM_WORLD));
  TRY(tx_set_num_threads(1));
  TRY(tx_safetensors_open(digits, &file));
  TRY(own_rows(file, "images", rank, ranks, &share, &images));
  TRY(own_rows(file, "labels", rank, ranks, &share, &labels));
  printf("Rank %d of %d has %.1f%% of the images\n", rank, ranks, 100 * share);
  for (int step = 0; step < STEPS; step++) {
    TRY(network_backward(&net, images, labels));
    TRY(tx_mpi_average_gradients(net.params, PARAMS, share, MPI_COMM_WORLD));
    TRY(network_update(&net));
  }
  if (rank == 0) TRY(tx_save_safetensors(weights, names, net.params, PARAMS, NULL, NULL, 0));
done:
  tx_release(images);
  tx_release(labels);
  tx_safetensors_release(file);
  network_release(&net);
  return status;
}

int main(int argc, char **argv) {
  // libtorch has threads of its own, but only this one calls MPI.
  int threading, rank, ranks;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threading);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (argc != 3 || train(argv[1], argv[2], rank, ranks) != TX_OK) {
    fprintf(stderr, "%s\n", argc != 3 ? "usage: train DIGITS WEIGHTS" : tx_last_error());
    // The other ranks would wait for this one for ever.
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  MPI_Finalize();
  return tx_live_tensor_count() != 0;
}
