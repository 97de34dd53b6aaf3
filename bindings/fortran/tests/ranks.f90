!> Two MPI ranks run a model and train it together.
program ranks
  use, intrinsic :: iso_fortran_env, only: real64
  use mpi_f08, only: MPI_Comm_rank, MPI_COMM_WORLD, MPI_Finalize, MPI_Init
  use checks, only: check, check_refused, check_values, message, stat
  use tensorx
  use tensorx_mpi, only: tx_mpi_average_gradients, tx_mpi_broadcast_parameters
  implicit none (type, external)
  type(tx_program) :: model
  type(tx_list) :: params
  type(tx_tensor) :: single
  real(real64) :: x(2, 2), y(2)
  integer :: rank

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call model%load("line.pt2")
  params = model%parameters()
  call tx_fill_(params%at(1), 10 + rank)
  call tx_mpi_broadcast_parameters(params, root=1)
  x = 1 + 4 * rank
  call model%run(x, y)
  call check(all(nint(y) == 22 * (1 + 4 * rank)), "rank 1's weights")

  call model%set_requires_grad(.true.)
  single = tx_set_requires_grad(tx_ones(1))
  call params%append(single)
  call tx_backward(tx_sum(model%forward(tx_tensor(x))) + tx_sum(single * 4 * rank))
  call tx_mpi_average_gradients(params, 1 + 2 * rank, MPI_COMM_WORLD)
  call check_values(tx_grad(params%at(1)), [8, 8], "a weighted mean")
  call check_values(tx_grad(single), [3], "in single precision")
  call tx_mpi_broadcast_parameters(params, 2, MPI_COMM_WORLD, stat=stat, errmsg=message)
  call check_refused(TX_ERR_CALLBACK, "not a rank")
  call MPI_Finalize()
  print *, "done"
end program ranks
