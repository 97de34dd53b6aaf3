!> The results of a typed operator. Each `give_` converts the frame's next one.
module tensorx_giving
  use, intrinsic :: iso_c_binding, only: c_loc, c_null_ptr, c_ptr, c_size_t
  use, intrinsic :: iso_fortran_env, only: int64, real64
  use tensorx_constants, only: TX_ERR_DTYPE, TX_KIND_COMPLEX, TX_KIND_FLOAT, TX_KIND_UINT, TX_OK
  use tensorx_c, only: c_tx_release, c_tx_take_list
  use tensorx_errors, only: read_c_string, refuse
  use tensorx_tensors, only: take, tx_tensor
  use tensorx_lists, only: release_all, take_list, tx_list
  use tensorx_frames, only: frame, shift
  use tensorx_passing, only: pass_words
  implicit none (type, external)
  private
  public :: TEXT_ROOM_BYTES, give_bool, give_float, give_index_list, give_indices, give_int, &
      give_list, give_scalar, give_tensor, give_text, text_room

  integer(c_size_t), parameter :: TEXT_ROOM_BYTES = 65536

contains

  !> After a failure `t` stays as it was.
  recursive subroutine give_tensor(f, t)
    type(frame), intent(inout) :: f
    type(tx_tensor), intent(inout), optional :: t
    f%given = f%given + 1
    if (present(t) .and. f%status == TX_OK) then
      call take(t, f%tensors(f%given))
    else
      call c_tx_release(f%tensors(f%given))
    end if
  end subroutine give_tensor

  recursive subroutine give_indices(f, t)
    type(frame), intent(inout) :: f
    type(tx_tensor), intent(inout), optional :: t
    if (present(t)) call count_from_1(f%tensors(f%given + 1), f%status)
    call give_tensor(f, t)
  end subroutine give_indices

  recursive subroutine count_from_1(handle, status)
    type(c_ptr), intent(inout) :: handle
    integer, intent(inout) :: status
    type(c_ptr) :: from_0
    from_0 = handle
    call shift(from_0, 1, handle, status)
    call c_tx_release(from_0)
  end subroutine count_from_1

  recursive subroutine give_list(f, list, of_indices)
    type(frame), intent(inout) :: f
    type(tx_list), intent(inout) :: list
    logical, intent(in), optional :: of_indices
    type(c_ptr), allocatable, target :: handles(:)
    integer(c_size_t) :: count, k
    if (f%status /= TX_OK) return
    allocate (handles(f%result%count + 1))
    handles = c_null_ptr
    count = 0
    f%status = c_tx_take_list(c_loc(handles), size(handles, kind=c_size_t), count)
    if (f%status /= TX_OK) return
    do k = 1, merge(count, 0_c_size_t, present(of_indices))
      call count_from_1(handles(k), f%status)
    end do
    if (f%status == TX_OK) call take_list(list, handles(:count))
    if (f%status /= TX_OK) call release_all(handles)
  end subroutine give_list

  recursive subroutine give_index_list(f, list)
    type(frame), intent(inout) :: f
    type(tx_list), intent(inout) :: list
    call give_list(f, list, of_indices=.true.)
  end subroutine give_index_list

  recursive subroutine give_int(f, number)
    type(frame), intent(in) :: f
    integer(int64), intent(out) :: number
    number = 0
    if (f%status == TX_OK) number = f%result%whole
  end subroutine give_int

  recursive subroutine give_float(f, number)
    type(frame), intent(in) :: f
    real(real64), intent(out) :: number
    number = 0
    if (f%status == TX_OK) number = f%result%float
  end subroutine give_float

  recursive subroutine give_bool(f, flag)
    type(frame), intent(in) :: f
    logical, intent(out) :: flag
    flag = .false.
    if (f%status == TX_OK) flag = f%result%flag
  end subroutine give_bool

  !> The result is always a real, so a number that a real cannot hold exactly is refused.
  recursive subroutine give_scalar(f, number)
    type(frame), intent(inout) :: f
    real(real64), intent(out) :: number
    integer(int64), parameter :: EXACT = 2_int64**digits(number)
    logical :: fits
    number = 0
    if (f%status /= TX_OK) return
    associate (s => f%result%scalar)
      fits = s%integer <= EXACT .and. s%integer >= merge(0_int64, -EXACT, s%kind == TX_KIND_UINT)
      if (s%kind == TX_KIND_FLOAT .or. (fits .and. s%kind /= TX_KIND_COMPLEX)) then
        number = s%real
      else
        call refuse(f%status, TX_ERR_DTYPE, trim(f%operator) // &
            ": a real(real64) cannot hold this value; read it with the tensor's get")
      end if
    end associate
  end subroutine give_scalar

  !> A buffer of `TEXT_ROOM_BYTES` for a result.
  recursive type(c_ptr) function text_room(f)
    type(frame), intent(inout), target :: f
    call pass_words(f, spread(0_int64, 1, TEXT_ROOM_BYTES / 8))
    text_room = f%slots(f%passed)%at
  end function text_room

  recursive subroutine give_text(f, text)
    type(frame), intent(in) :: f
    character(:), allocatable, intent(out) :: text
    text = ""
    if (f%status == TX_OK) call read_c_string(f%slots(f%passed)%at, text)
  end subroutine give_text

end module tensorx_giving
