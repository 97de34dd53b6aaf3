!> Models on plain arrays. models.py has them.
program programs
  use, intrinsic :: iso_c_binding, only: c_bool
  use, intrinsic :: iso_fortran_env, only: int8, int16, int64, real32, real64
  use checks, only: check, check_refused, check_values, message, near, stat
  use tensorx
  implicit none (type, external)
  real(real64), parameter :: weights(3) = [1, 2, 3]

  call kinds()
  call ranks()
  call indices()
  call several()
  call shared_memory()
  call repeated()
  call traps()
  call refusals()
  call private_tensors()
  call threads()
  call check(tx_live_tensor_count() == 0, "every handle is released")
  print *, "done"

contains

  subroutine kinds()
    integer, parameter :: x(2, 3) = reshape([1, -2, 3, 4, -5, 6], [2, 3])
    type(tx_program) :: same
    integer(int8) :: i8(2, 3)
    integer(int16) :: i16(2, 3)
    integer :: i32(2, 3)
    integer(int64) :: i64(2, 3)
    real(real32) :: r32(2, 3)
    complex(real32) :: c32(2, 3)
    complex(real64) :: c64(2, 3)
    logical(c_bool) :: narrow(2, 3)
    logical :: wide(2, 3)
    call same%load("same.pt")
    call same%set_training(.false.)
    call same%run(int(x, int8), i8)
    call same%run(int(x, int16), i16)
    call same%run(x, i32)
    call same%run(int(x, int64), i64)
    call check(all(i8 == x .and. i16 == x .and. i32 == x .and. i64 == x), "integers")
    call same%run(real(x, real32), r32)
    call same%run(cmplx(x, 2 * x, real32), c32)
    call same%run(cmplx(x, 3 * x, real64), c64)
    call check(all(nint(r32) == x .and. nint(c32%im) == 2 * x), "floats")
    call check(all(nint(c64%re) == x .and. nint(c64%im) == 3 * x), "complex numbers")
    call same%run(x > 0, narrow)
    call same%run(narrow, wide)
    call check(all(wide .eqv. x > 0) .and. logical(all(narrow .eqv. x > 0)), "logicals")
  end subroutine kinds

  subroutine ranks()
    type :: particle
      integer :: mass, charge
    end type particle
    type(particle), target :: from(3), to(3)
    integer, pointer :: charges(:)
    type(tx_program) :: same
    integer, allocatable :: x(:, :, :), y(:, :, :), expected(:, :, :)
    integer :: deep(2, 1, 1, 1, 1, 1, 1, 3, 1, 1, 1, 1, 1, 1, 2), k, one
    integer :: deep_copy(2, 1, 1, 1, 1, 1, 1, 3, 1, 1, 1, 1, 1, 1, 2)
    call same%load("same.pt")
    call same%run(7, one)
    call check(one == 7, "rank 0")
    deep = reshape([(k, k=1, 12)], shape(deep))
    call same%run(deep, deep_copy)
    call check(all(deep_copy == deep), "rank 15")

    allocate (x(-2:37, 0:29, 20), y(40, -5:24, 20), expected(40, -5:24, 20))
    x(:, :, :) = reshape([(k, k=1, size(x))], shape(x))
    call same%run(x, y)
    call check(all(y == x), "large, with lower bounds")
    y = 0
    expected = 0
    call same%run(x(9:0:-3, 4, 2:12:5), y(7, 20:-1:-7, 3:1:-1))
    expected(7, 20:-1:-7, 3:1:-1) = x(9:0:-3, 4, 2:12:5)
    call same%run(transpose(x(:1, :2, 1)), y(1:3, 1:4, 9))
    expected(1:3, 1:4, 9) = transpose(x(:1, :2, 1))
    call same%run(x([5, 1], 0, 1), y(30, 0, 19:))
    expected(30, 0, 19:) = x([5, 1], 0, 1)
    call same%run(x(:-3, :, 1), y(:0, :, 1))
    call check(all(y == expected), "sections, and nothing beside them")

    from = [(particle(k, -k), k=1, 3)]
    to = particle(0, 0)
    charges => from%charge
    call same%run(charges, to%mass)
    call same%run(from%mass, to%charge)
    call check(all(to%mass == [-1, -2, -3] .and. to%charge == [1, 2, 3]), "components")
  end subroutine ranks

  subroutine indices()
    type(tx_program) :: model, kept
    real(real64) :: x(2, 3), y(2, 3), dx(2, 3), by_column(2, 3), last(3, 2), last_dx(3, 2)
    integer :: k
    x = reshape([(k, k=1, 6)], shape(x))
    by_column = spread(weights, 1, 2)
    call model%load("weighted.pt2")
    call model%run(x, y)
    call check(all(near(y, x**2 * by_column)), "x(i, j) is x[i-1, j-1]")
    call tx_set_grad_enabled(.false.)
    call model%gradient(x, y, dx)
    call check(all(near(dx, 2 * x * by_column)), "a gradient")
    call check(.not. tx_is_grad_enabled(), "the mode is as it was")
    call tx_set_grad_enabled(.true.)
    call model%gradient(x, y, dx, dy=x + 1)
    call check(all(near(dx, 2 * x * by_column * (x + 1))), "a weighted gradient")

    call model%load("weighted.pt2", reverse_axes=.true.)
    kept = model
    call model%release()
    call kept%run(transpose(x), last)
    call check(all(near(last, transpose(y))), "the batch last")
    call kept%gradient(transpose(x), last, last_dx, transpose(x + 1))
    call check(all(near(last_dx, transpose(dx))), "its gradient")
    call kept%run(x, y, stat, message)
    call check_refused(TX_ERR_INVALID_ARGUMENT, "with their axes reversed by reverse_axes")
  end subroutine indices

  subroutine several()
    type(tx_program) :: model
    type(tx_list) :: outputs
    real(real64), target :: position(3, 2), charge(3), energy, force(3, 2), potential(3)
    integer, target :: kind(3), next(3), short(2)
    logical, target :: far(3)
    position = reshape([1, 2, 3, 4, 5, 6], shape(position))
    charge = weights
    kind = [7, 8, 9]
    call model%load("energy.pt2")
    call check(model%input_count() == 3 .and. model%output_count() == 3, "counts")
    associate (inputs => [tx_array(position), tx_array(charge), tx_array(kind)])
      call model%run(inputs, [tx_array(energy), tx_array(next), tx_array(far)])
      call check(near(energy, 210.0_real64) .and. all(next == kind + 1), "several outputs")
      call check(all(far .eqv. [.false., .false., .true.]), "a mask")
      call model%gradient(inputs, [tx_array(energy), tx_array(next), tx_array(far)], &
          [tx_array(potential), tx_array(force)], by=[2, 1])
      call check(all(near(force, 2 * spread(charge, 2, 2) * position)), "forces")
      call check(all(near(potential, sum(position**2, 2))), "a second gradient")
      energy = -1
      call model%run(inputs, [tx_array(energy), tx_array(short), tx_array(far)], stat, message)
      call check_refused(TX_ERR_INVALID_ARGUMENT, "output 2: the array has the shape (2), but")
      call check(energy < 0, "a refused run writes nothing")
      call model%gradient(inputs, [tx_array(energy), tx_array(next), tx_array(far)], &
          [tx_array(force)], by=[4], stat=stat, errmsg=message)
      call check_refused(TX_ERR_INDEX, "is 4, and must be from 1 to 3")
    end associate
    call model%run(position, energy, stat, message)
    call check_refused(TX_ERR_INVALID_ARGUMENT, "has 3 outputs, but the call has 1")
    outputs = model%forward(tx_list(tx_wrap(position), tx_wrap(charge), tx_wrap(kind)))
    call check_values(outputs%at(2), [8, 9, 10], "on tensors")
  end subroutine several

  subroutine shared_memory()
    type(tx_program) :: model
    real(real64), target :: a(3), b(3), first(3), second(3), slope(3)
    real(real64) :: x(2, 3)
    a = weights
    b = -weights
    call model%load("swap.pt2")
    call model%run([tx_array(a), tx_array(b)], [tx_array(a), tx_array(b)])
    call check(all(near(a, -weights) .and. near(b, weights)), "outputs that lie in the inputs")
    first = 7
    call model%gradient([tx_array(a), tx_array(b)], [tx_array(first), tx_array(second)], &
        [tx_array(slope)], by=[2], dy=tx_array(first))
    call check(all(nint(slope) == 7 .and. near(first, b)), "a gradient that lies in dy")
    x = 2
    call model%load("weighted.pt2")
    call model%run(x, x)
    call check(all(near(x(2, :), 4 * weights)), "one array as input and output")
  end subroutine shared_memory

  !> A model keeps the handles of its inputs. Each call here starts at the same address.
  subroutine repeated()
    type(tx_program) :: model
    real(real64), target :: x(4, 6), a(3), b(3)
    real(real64) :: y(4, 3)
    integer :: step, k, rows, gap
    call model%load("weighted.pt2")
    do step = 0, 15
      x = reshape([(k + step, k=1, size(x))], shape(x))
      rows = 2 + ibits(step, 1, 1)
      gap = 1 + ibits(step, 2, 1)
      call model%run(x(:rows, :3 * gap:gap), y(:rows, :))
      call check(all(near(y(:rows, :), x(:rows, :3 * gap:gap)**2 * spread(weights, 1, rows))), &
          "new values, shapes and strides at an old address")
      call model%run(x(2:1:-1, :3), y(3:, :))
      call check(all(near(y(3, :), x(2, :3)**2 * weights)), "new values, with a negative stride")
    end do
    call model%load("swap.pt2")
    do step = 1, 2
      x = step
      call model%run([tx_array(x(:3, 1)), tx_array(x(:3, 1))], [tx_array(a), tx_array(b)])
      call check(all(nint(a) == step .and. nint(b) == step), "one array as two inputs")
    end do
    call model%release()
    call check(tx_live_tensor_count() == 0, "the handles go with the model")
  end subroutine repeated

  subroutine traps()
    use, intrinsic :: ieee_exceptions, only: ieee_get_halting_mode, ieee_invalid, &
        ieee_set_halting_mode, ieee_support_halting, ieee_usual
    real(real64), parameter :: x(3) = [-1, 0, 1]
    type(tx_program) :: model
    real(real64) :: y(3), dx(3)
    logical :: halts
    if (ieee_support_halting(ieee_invalid)) call ieee_set_halting_mode(ieee_usual, .true.)
    call model%load("guarded.pt2")
    call model%gradient(x, y, dx)
    call model%run(x, y)
    call check(all(nint(y) == 0) .and. nint(dx(3)) == 1, "a model in a host that traps")
    call check_values(model%forward(tx_tensor(x)), [0, 0, 0], "the same on tensors")
    call ieee_get_halting_mode(ieee_invalid, halts)
    call check(halts .eqv. ieee_support_halting(ieee_invalid), "the host's traps are on again")
  end subroutine traps

  subroutine refusals()
    type(tx_program) :: model
    real(real64) :: x(2, 3), y(2, 3), wrong(3, 2)
    real(real32) :: single(2, 3)
    x = 1
    call model%run(x, y, stat, message)
    call check_refused(TX_ERR_INVALID_ARGUMENT, "run: the model has no value")
    call model%load("weighted.pt2   ")
    call model%load("missing.pt2", stat=stat, errmsg=message)
    call check_refused(TX_ERR_IO, "missing.pt2")
    call model%run(x, wrong, stat, message)
    call check(index(message, "it would fit with reverse_axes=.true.") > 0, "a reversed output")
    call check_refused(TX_ERR_INVALID_ARGUMENT, "shape (3, 2), but the tensor for it has (2, 3)")
    call model%run(x, wrong(:2, :), stat, message)
    call check(index(message, "reverse_axes") == 0, "an output that fits neither way")
    call check_refused(TX_ERR_INVALID_ARGUMENT, "shape (2, 2)")
    call model%run(x, single, stat, message)
    call check_refused(TX_ERR_DTYPE, "is float32, but the tensor for it is float64")
    call model%run(real(x, real32), y, stat, message)
    call check(index(message, "float32") > 0, "an input's kind")
    call check_refused(TX_ERR_DTYPE, "float64")
    call model%run(transpose(x), y, stat, message)
    call check(index(message, "[3, 2]") > 0, "an input's shape: " // trim(message))
    call check_refused(TX_ERR_INVALID_ARGUMENT, "load with reverse_axes=.true.")
    message = "kept"
    call model%run(x, y, stat, message)
    call check(stat == TX_OK .and. message == "kept", "the model outlasts a failed load")
  end subroutine refusals

  !> gfortran leaves a thread's private copy of a tensor undefined, and never finalizes it.
  subroutine private_tensors()
    type(tx_tensor) :: t
    integer :: k, wrong
    t = tx_tensor(-1)
    wrong = 0
    do k = 1, 20
      !$omp parallel private(t) reduction(+:wrong) num_threads(2)
      t = tx_tensor(k)
      t = t + 1
      if (nint(tx_item(t)) /= k + 1) wrong = wrong + 1
      call t%release()
      !$omp end parallel
      !$omp parallel firstprivate(t) reduction(+:wrong) num_threads(2)
      t = t * k
      if (nint(tx_item(t)) /= -k) wrong = wrong + 1
      call t%release()
      !$omp end parallel
    end do
    call check(wrong == 0, "private and firstprivate")
  end subroutine private_tensors

  subroutine threads()
    use omp_lib, only: omp_get_max_threads, omp_get_num_threads, omp_set_num_threads
    type(tx_program) :: model
    type(tx_tensor) :: shared
    integer :: k, wrong, team
    call omp_set_num_threads(3)
    call model%load("weighted.pt2")
    shared = tx_tensor(weights)
    wrong = 0
    team = 0
    !$omp parallel do reduction(+:wrong) reduction(max:team)
    do k = 1, 600
      team = omp_get_num_threads()
      if (.not. is_right(model, shared, k)) wrong = wrong + 1
    end do
    call check(wrong == 0 .and. team == 3, "inside a parallel region")
    call check(omp_get_max_threads() == 3, "the host's number of threads")
  end subroutine threads

  logical function is_right(model, shared, k)
    type(tx_program), intent(in) :: model
    type(tx_tensor), intent(in) :: shared
    integer, intent(in) :: k
    type(tx_tensor) :: own
    real(real64) :: x(2, 3), y(2, 3), dx(2, 3), total
    character(200) :: text
    integer :: status
    x = k
    own = shared
    total = tx_item(tx_sum(own * k + own))
    call model%gradient(x, y, dx)
    call model%run(x, y)
    call model%run(x, y(:, :1 + mod(k, 2)), status, text)
    is_right = all(near(y(2, :), k**2 * weights)) .and. all(near(dx(1, :), 2 * k * weights)) &
        .and. near(total, 6.0_real64 * (k + 1)) &
        .and. index(text, merge("(2, 1)", "(2, 2)", mod(k, 2) == 0)) > 0
  end function is_right

end program programs
