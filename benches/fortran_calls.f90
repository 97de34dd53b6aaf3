!> The Fortran side of fortran_calls.cpp.
module fortran_calls
  use, intrinsic :: iso_c_binding, only: c_bool, c_float, c_int
  use tensorx, only: tx_program
  implicit none (type, external)
  private
  public :: load, run

  type(tx_program) :: model

contains

  subroutine load(reverse_axes) bind(c, name="fortran_load")
    logical(c_bool), value :: reverse_axes
    call model%load("model.pt2", reverse_axes=logical(reverse_axes))
  end subroutine load

  subroutine run(x, y, x_shape, y_shape) bind(c, name="fortran_run")
    integer(c_int), intent(in) :: x_shape(2), y_shape(2)
    real(c_float), intent(in) :: x(x_shape(1), x_shape(2))
    real(c_float), intent(inout) :: y(y_shape(1), y_shape(2))
    call model%run(x, y)
  end subroutine run

end module fortran_calls
