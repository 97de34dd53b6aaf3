!> One call of a typed operator. `begin` starts its frame, `tensorx_passing` fills a slot for each
!> argument, `tensorx_giving` converts the results, and `finish` frees what they made. After a
!> failure they do no more, and C is not called.
module tensorx_frames
  use, intrinsic :: iso_c_binding, only: c_associated, c_bool, c_null_ptr, c_ptr, c_size_t
  use, intrinsic :: iso_fortran_env, only: int64, real64
  use tensorx_constants, only: TX_INT64, TX_OK, TX_UINT8, tx_device, tx_dtype
  use tensorx_c, only: c_tx_add_scalar, c_tx_dtype_of, c_tx_int, c_tx_last_error, c_tx_release, &
      c_tx_to_dtype, tx_scalar
  use tensorx_errors, only: read_c_string, refuse, report
  use tensorx_lists, only: release_all, retained
  implicit none (type, external)
  private
  public :: begin, finish, frame, next, passed, shift, slot

  type :: slot
    !> A handle, a list, or the address of the field with the value. NULL if it is absent.
    type(c_ptr) :: at
    integer(c_size_t) :: count
    integer(int64) :: whole
    real(real64) :: float
    logical(c_bool) :: flag
    type(tx_scalar) :: scalar
    type(tx_dtype) :: dtype
    type(tx_device) :: device
    !> What `finish` frees.
    integer(int64), pointer, contiguous :: words(:)
    type(c_ptr), pointer, contiguous :: made(:)
  end type slot

  !> It has no default value and no allocatable part, which keeps each operator's code small.
  type :: frame
    character(63) :: operator
    integer :: status, passed, given
    logical :: was_called
    type(slot) :: slots(12), result
    type(c_ptr) :: tensors(4)
  end type frame

contains

  recursive subroutine begin(f, operator)
    type(frame), intent(out) :: f
    character(*), intent(in) :: operator
    f%operator = operator
    f%status = TX_OK
    f%passed = 0
    f%given = 0
    f%was_called = .true.
    f%tensors = c_null_ptr
  end subroutine begin

  recursive subroutine finish(f, stat, errmsg)
    type(frame), intent(inout) :: f
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: message
    integer :: k
    do k = 1, f%passed
      if (associated(f%slots(k)%words)) deallocate (f%slots(k)%words)
      if (.not. associated(f%slots(k)%made)) cycle
      call release_all(f%slots(k)%made)
      deallocate (f%slots(k)%made)
    end do
    if (.not. f%was_called) then
      call read_c_string(c_tx_last_error(), message)
      call refuse(k, f%status, trim(f%operator) // ": " // message)
    end if
    call report(f%status, stat, errmsg)
  end subroutine finish

  !> The next slot, as for an argument that is absent.
  recursive function next(f) result(s)
    type(frame), intent(inout), target :: f
    type(slot), pointer :: s
    f%passed = f%passed + 1
    s => f%slots(f%passed)
    s%at = c_null_ptr
    s%count = 0
    nullify (s%words, s%made)
  end function next

  !> Ends a `pass_` that can fail. If it has failed, `finish` adds the operator's name to the
  !> message.
  recursive subroutine passed(f)
    type(frame), intent(inout) :: f
    f%was_called = f%status == TX_OK
  end subroutine passed

  !> A new handle on the positions plus `amount`. A mask or probabilities are passed on unchanged.
  !> The positions are never changed in place, since a backward pass may read them.
  recursive subroutine shift(handle, amount, shifted, status)
    type(c_ptr), intent(in) :: handle
    integer, intent(in) :: amount
    type(c_ptr), intent(out) :: shifted
    integer, intent(inout) :: status
    type(tx_dtype) :: dtype
    type(c_ptr) :: wide
    shifted = c_null_ptr
    if (status /= TX_OK .or. .not. c_associated(handle)) return
    status = c_tx_dtype_of(handle, dtype)
    if (status /= TX_OK) return
    if (dtype%code > TX_UINT8%code) then
      shifted = retained(handle)
    else if (amount > 0) then
      status = c_tx_add_scalar(handle, c_tx_int(int(amount, int64)), shifted)
    else
      status = c_tx_to_dtype(handle, TX_INT64, wide)
      if (status == TX_OK) status = c_tx_add_scalar(wide, c_tx_int(int(amount, int64)), shifted)
      call c_tx_release(wide)
    end if
  end subroutine shift

end module tensorx_frames
