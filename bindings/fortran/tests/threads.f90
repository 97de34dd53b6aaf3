!> Tensors in OpenMP regions. None needs libtorch.
program threads
  use, intrinsic :: iso_fortran_env, only: int64
  use checks, only: check
  use tensorx, only: tx_live_tensor_count, tx_tensor
  implicit none (type, external)

  type :: pair
    type(tx_tensor) :: one, several(2)
  end type pair

  integer :: round

  do round = 1, 20
    call private_copies()
    call handing_on()
  end do
  call check(tx_live_tensor_count() == 0, "nothing is left")
  print *, "done"

contains

  !> Each variable is set before the region, so gfortran allocates its copies and defines nothing.
  subroutine private_copies()
    type(tx_tensor) :: t, unused, v(2)
    type(tx_tensor), allocatable :: many(:)
    type(pair) :: original, p, q
    t = tx_tensor(1)
    unused = t
    v = t
    allocate (many, source=v)
    original = pair(t, v)
    p = original
    q = original
    !$omp parallel num_threads(8)
    call soil_stack()
    !$omp end parallel
    !$omp parallel num_threads(8) private(t, unused, v, many, p, q)
    call fill(t, v, p)
    q = original
    call check(of(t) == 2 .and. of(v(2)) == 3 .and. of(p%one) == 4, "private and intent(out)")
    call check(of(q%several(2)) == 1, "assignment to a private structure")
    deallocate (many)
    call unused%release()
    call empty(t, v, p, q)
    !$omp end parallel
    call check(of(t) == 1 .and. of(many(2)) == 1 .and. of(p%one) == 1, "the originals")
  end subroutine private_copies

  !> Threads copy and free tensors that other threads made.
  subroutine handing_on()
    type(tx_tensor) :: made(300), shared
    integer :: k
    shared = tx_tensor(-1)
    !$omp parallel do num_threads(16) schedule(static, 1)
    do k = 1, size(made)
      made(k) = tx_tensor(k)
    end do
    !$omp parallel do num_threads(16) schedule(static, 7)
    do k = 1, size(made)
      block
        type(pair) :: own
        own = pair(made(k), shared)
        made(k) = shared
        call check(of(own%one) == k .and. of(own%several(2)) == -1, "another thread's tensor")
      end block
    end do
    call check(tx_live_tensor_count() == 1, "another thread frees it")
  end subroutine handing_on

  subroutine soil_stack()
    integer(int64), volatile :: words(4096)
    words = 1234567890123_int64
  end subroutine soil_stack

  subroutine fill(t, v, p)
    type(tx_tensor), intent(out) :: t, v(:)
    type(pair), intent(out) :: p
    call check(.not. (t%is_set() .or. p%several(1)%is_set()), "intent(out) starts with no value")
    t = tx_tensor(2)
    v = tx_tensor(3)
    p%one = tx_tensor(4)
  end subroutine fill

  subroutine empty(t, v, p, q)
    type(tx_tensor), intent(out) :: t, v(:)
    type(pair), intent(out) :: p, q
  end subroutine empty

  integer function of(t)
    type(tx_tensor), intent(in) :: t
    call t%get(of)
  end function of

end program threads
