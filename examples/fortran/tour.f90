module kernels
  use, intrinsic :: iso_fortran_env, only: real64
  use tensorx, only: tx_kernel_arguments
  implicit none (type, external)
  private
  public :: cube, cube_backward
contains
  subroutine cube(args)
    type(tx_kernel_arguments), intent(inout) :: args  ! x, then y
    real(real64), pointer :: x(:), y(:)
    call args%tensors(1)%pointer(x, read_only=.true.)
    call args%tensors(2)%pointer(y)
    y = x**3
  end subroutine cube

  subroutine cube_backward(args)
    type(tx_kernel_arguments), intent(inout) :: args  ! x, the gradient of y, then that of x
    real(real64), pointer :: x(:), dy(:), dx(:)
    call args%tensors(1)%pointer(x, read_only=.true.)
    call args%tensors(2)%pointer(dy, read_only=.true.)
    call args%tensors(3)%pointer(dx)
    dx = 3 * x**2 * dy
  end subroutine cube_backward
end module kernels

program tour
  use, intrinsic :: iso_fortran_env, only: real64
  use kernels, only: cube, cube_backward
  use tensorx, only: operator(+), operator(*), tx_backward, tx_call, tx_define_operator, tx_grad, &
      tx_requires_grad_, tx_sum, tx_tensor
  implicit none (type, external)
  type(tx_tensor) :: x, slope
  real(real64) :: values(3)

  call tx_define_operator("lab::cube(Tensor x) -> Tensor", cube, "(n)->(n)", &
      backward=cube_backward, dtypes="float64")
  x = tx_tensor([1.0_real64, 2.0_real64, 3.0_real64])
  call tx_requires_grad_(x)
  call tx_backward(tx_sum(tx_call("lab::cube", x) + 2 * x))
  slope = tx_grad(x)
  call slope%get(values)
  print *, values  ! 5 14 29
end program tour
