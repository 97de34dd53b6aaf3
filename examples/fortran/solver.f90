!> Forced diffusion on a ring, with a network for the term that the grid does not resolve.
!> It prints the resident memory as it goes, and then each cell's last and mean value.
program solver
  use, intrinsic :: iso_fortran_env, only: real64
  use tensorx, only: tx_program, tx_rss_kb
  implicit none (type, external)
  integer, parameter :: cells = 16, steps = 200000
  real(real64), parameter :: dt = 0.01_real64, pi = acos(-1.0_real64)
  type(tx_program) :: model
  real(real64) :: u(0:cells + 1), stencil(cells, 3), term(cells), angle(cells), mean(cells)
  integer :: step, i

  call model%load("closure.pt2")
  angle = [(2 * pi * i / cells, i=1, cells)]
  u = 0
  mean = 0
  do step = 1, steps
    u(0) = u(cells)
    u(cells + 1) = u(1)
    do i = 1, 3
      stencil(:, i) = u(i - 1:cells + i - 1)
    end do
    call model%run(stencil, term)
    u(1:cells) = u(1:cells) + dt * (stencil(:, 1) - 3 * stencil(:, 2) + stencil(:, 3) + term &
        + sin(angle - step * dt))
    mean = mean + u(1:cells) / steps
    if (mod(step, steps / 10) == 0) print *, "KiB", tx_rss_kb()
  end do
  print *, "last", u(1:cells)
  print *, "mean", mean
end program solver
