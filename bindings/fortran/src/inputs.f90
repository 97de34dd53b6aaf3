!> A cache of the handles on a model's latest inputs. A solver passes the same arrays in each step,
!> and wrapping an array for libtorch again costs a tenth of a small network's run.
!>
!> A kept handle is read-only, and is read only during a call that was given the same memory again.
module tensorx_inputs
  use, intrinsic :: iso_c_binding, only: c_associated, c_loc, c_null_ptr, c_ptr
  use, intrinsic :: iso_fortran_env, only: int64
  use tensorx_constants, only: TX_OK
  use tensorx_c, only: c_tx_release
  use tensorx_libc, only: try_lock, unlock
  use tensorx_arrays, only: is_same_array, place_of, tx_array, wrap_array
  implicit none (type, external)
  private
  public :: forget_inputs, kept_inputs, lend_input, return_input

  integer, parameter :: SLOT_BITS = 6

  type :: slot
    !> A `pthread_mutex_t`, held for as long as a call uses the handle.
    integer(int64) :: mutex(8) = 0
    type(c_ptr) :: handle = c_null_ptr
    type(tx_array) :: array
  end type slot

  type :: kept_inputs
    type(slot), private :: slots(0:2**SLOT_BITS - 1)
  end type kept_inputs

contains

  !> As `wrap_array`, with the same `reverse` in every call. If `held` is not NULL, it is a mutex to
  !> unlock in place of releasing the handle.
  recursive subroutine lend_input(kept, array, reverse, handle, held, status)
    type(kept_inputs), intent(inout), target :: kept
    type(tx_array), intent(in) :: array
    logical, intent(in) :: reverse
    type(c_ptr), intent(out) :: handle, held
    integer, intent(inout) :: status
    type(slot), pointer :: s
    integer(int64) :: place
    held = c_null_ptr
    place = place_of(array)
    if (status == TX_OK .and. place /= 0) then
      s => kept%slots(slot_of(place))
      if (try_lock(c_loc(s%mutex)) == 0) then
        if (.not. (c_associated(s%handle) .and. is_same_array(s%array, array))) then
          call c_tx_release(s%handle)
          call wrap_array(array, "an input", reverse, .true., s%handle, status)
          s%array = array
        end if
        handle = s%handle
        held = c_loc(s%mutex)
        return
      end if
    end if
    call wrap_array(array, "an input", reverse, .true., handle, status)
  end subroutine lend_input

  recursive subroutine return_input(handle, held)
    type(c_ptr), intent(in) :: handle, held
    integer :: ignored
    if (c_associated(held)) then
      ignored = unlock(held)
    else
      call c_tx_release(handle)
    end if
  end subroutine return_input

  recursive subroutine forget_inputs(kept)
    type(kept_inputs), intent(inout) :: kept
    integer :: k
    do k = 0, ubound(kept%slots, 1)
      call c_tx_release(kept%slots(k)%handle)
    end do
  end subroutine forget_inputs

  !> Hashes an address. Threads' stacks lie a large power of two apart, so the high bits count too.
  pure recursive integer function slot_of(place)
    integer(int64), intent(in) :: place
    integer(int64), parameter :: MIXER = 2654435761_int64
    integer(int64) :: bits
    bits = ibits(ieor(place, shiftr(place, 24)), 2, 31)
    slot_of = int(ibits(bits * MIXER, 32 - SLOT_BITS, SLOT_BITS))
  end function slot_of

end module tensorx_inputs
