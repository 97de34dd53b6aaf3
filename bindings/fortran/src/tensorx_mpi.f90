!> Data-parallel training over the program's own MPI. Compile this file with your program.
!>
!> Every rank of the communicator must make the same call, on a thread that may call MPI. If the
!> ranks disagree on their parameters, all get an error and none waits. `comm` is by default
!> `MPI_COMM_WORLD`.
module tensorx_mpi
  use, intrinsic :: iso_c_binding, only: c_f_pointer, c_funloc, c_int32_t, c_loc, c_ptr, c_size_t
  use, intrinsic :: iso_fortran_env, only: int8, int64, real32, real64
  use mpi_f08, only: MPI_Allreduce, MPI_Bcast, MPI_BYTE, MPI_Comm, MPI_Comm_size, &
      MPI_COMM_WORLD, MPI_Error_string, MPI_IN_PLACE, MPI_INTEGER8, MPI_MAX, &
      MPI_MAX_ERROR_STRING, MPI_REAL4, MPI_REAL8, MPI_SUCCESS, MPI_SUM
  use tensorx_constants, only: TX_COLLECTIVE_MAX_INT64, TX_COLLECTIVE_SUM_FLOAT32, &
      TX_COLLECTIVE_SUM_FLOAT64, TX_ERR_CALLBACK, TX_OK
  use tensorx_c, only: c_tx_average_gradients, c_tx_broadcast_parameters
  use tensorx_errors, only: refuse
  use tensorx_lists, only: tx_list
  use tensorx_frames, only: begin, finish, frame
  use tensorx_passing, only: pass_float, pass_int, pass_list
  implicit none (type, external)
  private
  public :: tx_mpi_average_gradients, tx_mpi_broadcast_parameters

  integer(c_size_t), parameter :: BUCKET_BYTES = 16 * 1024 * 1024

contains

  !> Gives every rank's `params` the values of rank `root`'s, by default rank 0's.
  subroutine tx_mpi_broadcast_parameters(params, root, comm, stat, errmsg)
    type(tx_list), intent(in) :: params
    integer, intent(in), optional :: root
    type(MPI_Comm), intent(in), optional :: comm
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(frame), target :: f
    type(MPI_Comm), target :: among
    among = MPI_COMM_WORLD
    if (present(comm)) among = comm
    call begin(f, "tx_mpi_broadcast_parameters")
    call pass_list(f, "params", params)
    call pass_int(f, root, 0)
    if (f%status == TX_OK) f%status = c_tx_broadcast_parameters(f%slots(1)%at, f%slots(1)%count, &
        int(f%slots(2)%whole, c_int32_t), BUCKET_BYTES, c_funloc(collective), c_loc(among))
    call finish(f, stat, errmsg)
  end subroutine tx_mpi_broadcast_parameters

  !> Replaces the gradients of `params` by their mean over the ranks, in which this rank counts
  !> `weight` times: by default 1, or the size of its batch.
  subroutine tx_mpi_average_gradients(params, weight, comm, stat, errmsg)
    type(tx_list), intent(in) :: params
    class(*), intent(in), optional :: weight
    type(MPI_Comm), intent(in), optional :: comm
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(frame), target :: f
    type(MPI_Comm), target :: among
    among = MPI_COMM_WORLD
    if (present(comm)) among = comm
    call begin(f, "tx_mpi_average_gradients")
    call pass_list(f, "params", params)
    call pass_float(f, "weight", weight, 1)
    if (f%status == TX_OK) f%status = c_tx_average_gradients(f%slots(1)%at, f%slots(1)%count, &
        f%slots(2)%float, BUCKET_BYTES, c_funloc(collective), c_loc(among))
    call finish(f, stat, errmsg)
  end subroutine tx_mpi_average_gradients

  integer(c_int32_t) function collective(context, operation, root, data, count) bind(c, name="")
    type(c_ptr), value :: context, data
    integer(c_int32_t), value :: operation, root
    integer(c_size_t), value :: count
    type(MPI_Comm), pointer :: comm
    integer(int8), pointer, contiguous :: bytes(:)
    integer(int64), pointer, contiguous :: integers(:)
    real(real32), pointer, contiguous :: floats(:)
    real(real64), pointer, contiguous :: doubles(:)
    character(MPI_MAX_ERROR_STRING) :: message
    integer :: code, ranks, length, status
    call c_f_pointer(context, comm)
    status = TX_OK
    select case (operation)
    case (TX_COLLECTIVE_MAX_INT64)
      call c_f_pointer(data, integers, [count])
      call MPI_Allreduce(MPI_IN_PLACE, integers, int(count), MPI_INTEGER8, MPI_MAX, comm, code)
    case (TX_COLLECTIVE_SUM_FLOAT32)
      call c_f_pointer(data, floats, [count])
      call MPI_Allreduce(MPI_IN_PLACE, floats, int(count), MPI_REAL4, MPI_SUM, comm, code)
    case (TX_COLLECTIVE_SUM_FLOAT64)
      call c_f_pointer(data, doubles, [count])
      call MPI_Allreduce(MPI_IN_PLACE, doubles, int(count), MPI_REAL8, MPI_SUM, comm, code)
    case default
      call c_f_pointer(data, bytes, [count])
      call MPI_Comm_size(comm, ranks, code)
      if (code == MPI_SUCCESS .and. (root < 0 .or. root >= ranks)) then
        call refuse(status, TX_ERR_CALLBACK, "`root` is not a rank of the communicator")
      else if (code == MPI_SUCCESS) then
        call MPI_Bcast(bytes, int(count), MPI_BYTE, int(root), comm, code)
      end if
    end select
    if (code /= MPI_SUCCESS) then
      call MPI_Error_string(code, message, length)
      call refuse(status, TX_ERR_CALLBACK, message(:length))
    end if
    collective = status
  end function collective

end module tensorx_mpi
