!> Numbers of any kind, as C takes them.
module tensorx_numbers
  use, intrinsic :: iso_c_binding, only: c_bool
  use, intrinsic :: iso_fortran_env, only: int8, int16, int32, int64, real32, real64
  use tensorx_constants, only: TX_ERR_DTYPE, TX_KIND_COMPLEX, TX_KIND_INT, TX_OK
  use tensorx_c, only: c_tx_bool, c_tx_complex, c_tx_float, c_tx_int, tx_scalar
  use tensorx_errors, only: refuse
  implicit none (type, external)
  private
  public :: to_integer, to_real, to_scalar

contains

  !> These leave a `status` alone that is a failure already. `name` is the argument's.
  recursive subroutine to_scalar(number, name, scalar, status)
    class(*), intent(in) :: number
    character(*), intent(in) :: name
    type(tx_scalar), intent(out) :: scalar
    integer, intent(inout) :: status
    select type (number)
    type is (real(real32))
      scalar = c_tx_float(real(number, real64))
    type is (real(real64))
      scalar = c_tx_float(number)
    type is (integer(int8))
      scalar = c_tx_int(int(number, int64))
    type is (integer(int16))
      scalar = c_tx_int(int(number, int64))
    type is (integer(int32))
      scalar = c_tx_int(int(number, int64))
    type is (integer(int64))
      scalar = c_tx_int(number)
    type is (complex(real32))
      scalar = c_tx_complex(real(number, real64), real(aimag(number), real64))
    type is (complex(real64))
      scalar = c_tx_complex(real(number, real64), aimag(number))
    type is (logical)
      scalar = c_tx_bool(logical(number, c_bool))
    type is (logical(c_bool))
      scalar = c_tx_bool(number)
    class default
      scalar = c_tx_int(0_int64)
      if (status == TX_OK) call refuse(status, TX_ERR_DTYPE, name // &
          " must be a logical, an integer, or a real or complex number of 32 or 64 bits")
    end select
  end subroutine to_scalar

  recursive subroutine to_real(number, name, value, status)
    class(*), intent(in) :: number
    character(*), intent(in) :: name
    real(real64), intent(out) :: value
    integer, intent(inout) :: status
    type(tx_scalar) :: scalar
    call to_scalar(number, name, scalar, status)
    value = scalar%real
    if (status == TX_OK .and. scalar%kind == TX_KIND_COMPLEX) then
      call refuse(status, TX_ERR_DTYPE, name // " must be real, and is complex")
    end if
  end subroutine to_real

  recursive subroutine to_integer(number, name, value, status)
    class(*), intent(in) :: number
    character(*), intent(in) :: name
    integer(int64), intent(out) :: value
    integer, intent(inout) :: status
    type(tx_scalar) :: scalar
    call to_scalar(number, name, scalar, status)
    value = scalar%integer
    if (status == TX_OK .and. scalar%kind /= TX_KIND_INT) then
      call refuse(status, TX_ERR_DTYPE, name // " must be an integer")
    end if
  end subroutine to_integer

end module tensorx_numbers
