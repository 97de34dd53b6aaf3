!> What the test programs share. A program prints a line for each check that fails, and then "done".
module checks
  use, intrinsic :: iso_fortran_env, only: real64
  use tensorx, only: TX_FLOAT64, tx_detach, tx_flatten, tx_tensor, tx_to_dtype
  implicit none (type, external)
  private
  public :: check, check_refused, check_values, message, near, stat

  integer :: stat
  character(400) :: message

contains

  subroutine check(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    if (.not. holds) print *, "failed: ", what
  end subroutine check

  !> About the last call that was given `stat` and `message`.
  subroutine check_refused(status, words)
    integer, intent(in) :: status
    character(*), intent(in) :: words
    if (stat /= status .or. index(message, words) == 0) then
      print *, "expected", status, words, ", got", stat, trim(message)
    end if
    message = ""
  end subroutine check_refused

  !> `expected` is in row-major order.
  subroutine check_values(t, expected, what)
    type(tx_tensor), intent(in) :: t
    integer, intent(in) :: expected(:)
    character(*), intent(in) :: what
    type(tx_tensor) :: flat
    real(real64) :: values(size(expected))
    flat = tx_flatten(tx_to_dtype(tx_detach(t), TX_FLOAT64))
    call flat%get(values)
    call check(all(near(values, real(expected, real64))), what)
  end subroutine check_values

  elemental logical function near(a, b)
    real(real64), intent(in) :: a, b
    near = abs(a - b) <= 1e-9_real64 * (1 + abs(b))
  end function near

end module checks
