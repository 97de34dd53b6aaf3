/*
 * Data-parallel training over the program's own MPI, for C and C++. libtensorx does not link MPI;
 * all of its use is in this header.
 *
 * Every rank of the communicator must make the same call, on a thread that may call MPI. If the
 * ranks disagree on their parameters, or one of them fails, all get an error and none waits.
 */
#ifndef TENSORX_MPI_H
#define TENSORX_MPI_H

#include <mpi.h>
#include <tensorx/tensorx.h>

/* The size of a message. Define it, alike for every rank, to choose another. */
#ifndef TX_MPI_BUCKET_BYTES
#define TX_MPI_BUCKET_BYTES (16 << 20)
#endif

/* A tx_collective_fn whose context points to an MPI_Comm. */
static inline tx_status tx_mpi_collective(void *context, int32_t operation, int32_t root,
                                          void *data, size_t count) {
  const MPI_Comm comm = *(MPI_Comm *)context;
  char message[MPI_MAX_ERROR_STRING] = "MPI failed";
  int code, ranks, length;
  if (operation == TX_COLLECTIVE_BROADCAST) {
    code = MPI_Comm_size(comm, &ranks);
    if (code == MPI_SUCCESS && (root < 0 || root >= ranks)) {
      return tx_callback_error("`root` is not a rank of the communicator", NULL, NULL);
    }
    if (code == MPI_SUCCESS) code = MPI_Bcast(data, (int)count, MPI_BYTE, root, comm);
  } else if (operation == TX_COLLECTIVE_MAX_INT64) {
    code = MPI_Allreduce(MPI_IN_PLACE, data, (int)count, MPI_INT64_T, MPI_MAX, comm);
  } else {
    const MPI_Datatype type = operation == TX_COLLECTIVE_SUM_FLOAT32 ? MPI_FLOAT : MPI_DOUBLE;
    code = MPI_Allreduce(MPI_IN_PLACE, data, (int)count, type, MPI_SUM, comm);
  }
  if (code == MPI_SUCCESS) return TX_OK;
  MPI_Error_string(code, message, &length);
  return tx_callback_error(message, NULL, NULL);
}

/* Gives every rank's `params` the values of rank `root`'s; see tx_broadcast_parameters. */
static inline tx_status tx_mpi_broadcast_parameters(tx_tensor *const *params, size_t count,
                                                    int root, MPI_Comm comm) {
  return tx_broadcast_parameters(params, count, root, TX_MPI_BUCKET_BYTES, tx_mpi_collective,
                                 &comm);
}

/* Replaces the gradients of `params` by their mean over the ranks, in which this rank counts
 * `weight` times: 1, or the size of its batch; see tx_average_gradients. */
static inline tx_status tx_mpi_average_gradients(tx_tensor *const *params, size_t count,
                                                 double weight, MPI_Comm comm) {
  return tx_average_gradients(params, count, weight, TX_MPI_BUCKET_BYTES, tx_mpi_collective, &comm);
}

#if defined(__cplusplus) && __cplusplus >= 201703L
#include <tensorx/tensorx.hpp>

namespace tx::mpi {

/// `tx_mpi_broadcast_parameters`, which throws.
static inline void broadcast_parameters(const ParameterList &params, int root = 0,
                                        MPI_Comm comm = MPI_COMM_WORLD) {
  check(tx_mpi_broadcast_parameters(params.data(), params.size(), root, comm));
}

/// `tx_mpi_average_gradients`, which throws.
static inline void average_gradients(const ParameterList &params, double weight = 1,
                                     MPI_Comm comm = MPI_COMM_WORLD) {
  check(tx_mpi_average_gradients(params.data(), params.size(), weight, comm));
}

}  // namespace tx::mpi
#endif

#endif
