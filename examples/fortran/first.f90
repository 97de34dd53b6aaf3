program first
  use, intrinsic :: iso_fortran_env, only: real64
  use tensorx, only: tx_program
  implicit none (type, external)
  type(tx_program) :: model
  real(real64) :: x(2, 3), y(2), dx(2, 3)

  x(1, :) = [1, 2, 3]
  x(2, :) = [4, 5, 6]
  call model%load("closure.pt2")
  call model%run(x, y)
  print *, y
  call model%gradient(x, y, dx)  ! dx(i, j) is the slope of sum(y) along x(i, j)
  print *, dx(1, :)
end program first
