!> Statuses, and the text that goes with them. The C library keeps each thread's last message, so
!> only a status passes between our procedures.
!>
!> No procedure of ours calls a function whose result has a deferred length: gfortran keeps that
!> length in a static variable, which threads would share.
module tensorx_errors
  use, intrinsic :: iso_c_binding, only: c_char, c_f_pointer, c_loc, c_null_char, c_null_funptr, &
      c_null_ptr, c_ptr, c_size_t
  use, intrinsic :: iso_fortran_env, only: int64
  use tensorx_constants, only: TX_ERR_CAPACITY, TX_OK
  use tensorx_c, only: c_tx_callback_error, c_tx_doctor, c_tx_last_error
  implicit none (type, external)
  private
  public :: decimal, is_true, read_c_string, refuse, report, tx_doctor, tx_last_error

  interface
    function strlen(text) bind(c, name="strlen")
      import
      implicit none (type, external)
      type(c_ptr), value :: text
      integer(c_size_t) :: strlen
    end function strlen
  end interface

  interface decimal
    module procedure decimal_default, decimal_list
  end interface decimal

contains

  !> Sets `status` to `code`, and the thread's last message.
  recursive subroutine refuse(status, code, message)
    integer, intent(out) :: status
    integer, intent(in) :: code
    character(*), intent(in) :: message
    character(len(message) + 1, c_char), target :: text
    text = message // c_null_char
    status = c_tx_callback_error(c_loc(text), c_null_ptr, c_null_funptr)
    status = code
  end subroutine refuse

  !> Ends a public procedure as `allocate` ends: a failure stops the program if there is no `stat`.
  recursive subroutine report(status, stat, errmsg)
    integer, intent(in) :: status
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: message
    if (present(stat)) stat = status
    if (status == TX_OK) return
    call read_c_string(c_tx_last_error(), message)
    if (.not. present(stat)) error stop "tensorx: " // message
    if (present(errmsg)) errmsg = message
  end subroutine report

  !> The whole message of this thread's last failure.
  recursive function tx_last_error() result(message)
    character(:), allocatable :: message
    call read_c_string(c_tx_last_error(), message)
  end function tx_last_error

  !> A report on the library, the libtorch that it finds, and CUDA.
  recursive function tx_doctor() result(text)
    character(:), allocatable :: text
    character(kind=c_char), allocatable, target :: room(:)
    integer(c_size_t) :: length
    type(c_ptr) :: first
    integer :: status
    length = 16384
    do
      allocate (room(length + 1))
      first = c_loc(room)
      status = c_tx_doctor(first, length + 1, length)
      if (status /= TX_ERR_CAPACITY) exit
      deallocate (room)
    end do
    call report(status)
    call read_c_string(first, text)
  end function tx_doctor

  !> `first` must not be a call of `c_loc` on characters, for which gfortran 12 passes a length too.
  recursive subroutine read_c_string(first, text)
    type(c_ptr), intent(in) :: first
    character(:), allocatable, intent(out) :: text
    character(kind=c_char), pointer :: letters(:)
    call c_f_pointer(first, letters, [strlen(first)])
    allocate (character(size(letters)) :: text)
    if (size(letters) > 0) text(:) = transfer(letters, text)
  end subroutine read_c_string

  recursive function decimal_default(number) result(text)
    integer, intent(in) :: number
    character(20) :: text
    write (text, "(i0)") number
  end function decimal_default

  !> Such as "(3, 4)".
  recursive function decimal_list(numbers) result(text)
    integer(int64), intent(in) :: numbers(:)
    character(22 * size(numbers) + 2) :: text
    write (text, "('(', *(i0, :, ', '))") numbers
    text = trim(text) // ")"
  end function decimal_list

  !> Whether an optional flag is there and true.
  pure recursive logical function is_true(flag)
    logical, intent(in), optional :: flag
    is_true = .false.
    if (present(flag)) is_true = flag
  end function is_true

end module tensorx_errors
