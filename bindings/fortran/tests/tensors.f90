!> Tensors beside plain arrays, arithmetic, and calls by name.
program tensors
  use, intrinsic :: iso_c_binding, only: c_associated, c_loc, c_ptr
  use, intrinsic :: iso_fortran_env, only: int64, real32, real64
  use checks, only: check, check_refused, check_values, message, near, stat
  use tensorx
  use tensorx_c, only: c_tx_neg
  implicit none (type, external)

  call sharing()
  call pointers()
  call arithmetic()
  call counting()
  call by_name()
  call intrinsics()
  call check(tx_live_tensor_count() == 0, "every handle is released")
  call check(index(tx_doctor(), "operators: available") > 0, "the doctor")
  print *, "done"

contains

  subroutine sharing()
    type :: particle
      real(real32) :: x, y
    end type particle
    type(particle), target :: particles(3)
    integer, target :: a(0:3, -1:1)
    integer, allocatable, target :: absent(:)
    type(tx_tensor) :: t
    integer :: k, b(3, 4)
    a = reshape([(k, k=1, 12)], shape(a))
    t = tx_wrap(a)
    call check(all(t%shape() == [4, 3]) .and. all(t%strides() == [1, 4]), "a wrap's layout")
    call check(t%dtype() == TX_INT32 .and. t%device() /= tx_cuda(0) .and. t%size() == 12, "facts")
    call check_values(tx_ones(t%shape()), [(1, k=1, 12)], "a shape as an argument")
    call t%get(b, reverse_axes=.true.)
    call check(all(b == transpose(a)), "reversed axes")
    call check_values(tx_wrap(a(3:0:-2, 1)), [12, 10], "a negative stride")
    call tx_zero_(tx_wrap(a(1::2, 0:)))
    call check(all([a] == [1, 2, 3, 4, 5, 0, 7, 0, 9, 0, 11, 0]), "a write to a section")
    call tx_zero_(tx_wrap(a, read_only=.true.), stat, message)
    call check_refused(TX_ERR_READ_ONLY, "read-only")

    particles = [(particle(k, -k), k=1, 3)]
    call check_values(tx_tensor(particles%y), [-1, -2, -3], "a copy of a component")
    t = tx_wrap(particles(1:1)%y, stat=stat, errmsg=message)
    call check_refused(TX_ERR_INVALID_ARGUMENT, "one component of an array of structures")
    t = tx_wrap(absent, stat=stat, errmsg=message)
    call check_refused(TX_ERR_INVALID_ARGUMENT, "not allocated")
    call assumed_size(a)
    t = tx_tensor([1, 2])
    call check(t%to_string() == "tensor([1, 2], dtype=int32)", "to_string")
  end subroutine sharing

  subroutine assumed_size(a)
    ! allow(assumed-size)
    integer, intent(in) :: a(4, *)
    type(tx_tensor) :: t
    t = tx_tensor(a, stat=stat, errmsg=message)
    call check_refused(TX_ERR_INVALID_ARGUMENT, "assumed size")
    t = tx_ones(a, stat=stat, errmsg=message)
    call check_refused(TX_ERR_INVALID_ARGUMENT, "rank 1 whose size is known")
    t = tx_ones(a(:a(1, 1) - 1, 1) + 1)
    call check(t%rank() == 0, "an empty expression as a list")
  end subroutine assumed_size

  subroutine pointers()
    integer, target :: a(2, 3)
    integer, pointer :: p(:, :), line(:), one
    real(real64), pointer :: wrong(:, :)
    type(tx_tensor) :: t
    integer :: k
    a = reshape([(k, k=1, 6)], shape(a))
    t = tx_wrap(a)
    call t%pointer(p)
    call check(c_associated(c_loc(p), c_loc(a)) .and. all(shape(p) == [2, 3]), "the same memory")
    call t%pointer(wrong, stat=stat, errmsg=message)
    call check_refused(TX_ERR_DTYPE, "the pointer is float64, but the tensor is int32")
    call t%pointer(line, stat=stat, errmsg=message)
    call check_refused(TX_ERR_INVALID_ARGUMENT, "has rank 1, but the tensor has rank 2")
    t = tx_tensor(a)
    call t%pointer(p, stat=stat, errmsg=message)
    call check_refused(TX_ERR_COPY_NEEDED, "tx_column_major")
    call check(.not. associated(p), "no pointer after a failure")
    call t%pointer(p, reverse_axes=.true.)
    call check(all(p == transpose(a)), "a row-major tensor, reversed")
    t = tx_column_major(t)
    call t%pointer(p)
    p(2, 1) = 20
    call check_values(t, [1, 3, 5, 20, 4, 6], "a write through a pointer")
    t = tx_wrap(a, read_only=.true.)
    call t%pointer(p, stat=stat, errmsg=message)
    call check_refused(TX_ERR_READ_ONLY, "read_only=.true.")
    t = tx_column_major(tx_tensor(9))
    call t%pointer(one)
    call check(one == 9, "rank 0")
    t = tx_tensor(a(:0, 1))
    call t%pointer(line)
    call check(associated(line) .and. size(line) == 0, "no elements")
  end subroutine pointers

  subroutine arithmetic()
    type(tx_tensor) :: a, b
    type(tx_list) :: slopes
    type(c_ptr) :: raw
    a = tx_tensor([1.0, 2.0, 4.0])
    b = tx_tensor([4.0, 2.0, 1.0])
    call check_values(-a + b * a - b / tx_ones_like(b) + a**b, [0, 4, 3], "two tensors")
    call check_values((a + 1) * 2.0 - 1_int64 + a**2 / 0.5_real64, [5, 13, 41], "on the right")
    call check_values(1 + 2.0 * (10_int64 - 8.0_real64 / a) + 2**a, [7, 17, 33], "on the left")
    call check_values(tx_imag((0.0, 2.0) * a), [2, 4, 8], "a complex number")
    call check_values(tx_stack(tx_list(a < b, a <= b, a == b, a /= b, a >= b, a > b), 1), &
        [1, 0, 0, 1, 1, 0, 0, 1, 0, 1, 0, 1, 0, 1, 1, 0, 0, 1], "comparisons")
    call check_values(tx_stack(tx_list(2 < a, 2 <= a, 2 == a, 2 /= a, 2 >= a, 2 > a, a > 2), 1), &
        [0, 0, 1, 0, 1, 1, 0, 1, 0, 1, 0, 1, 1, 1, 0, 1, 0, 0, 0, 0, 1], "with a number")
    call tx_requires_grad_(a)
    slopes = tx_gradients(tx_list(tx_sum(a**3)), tx_list(a), create_graph=.true.)
    call tx_backward(tx_sum(slopes%at(1)))
    call check_values(tx_grad(a), [6, 12, 24], "a second derivative")
    call check(c_tx_neg(b%handle(), raw) == TX_OK, "a C function")
    call check_values(tx_adopt(raw), [-4, -2, -1], "its result")
    a = tx_add_scalar(b, "one", stat, message)
    call check_refused(TX_ERR_DTYPE, "tx_add_scalar: value must be a logical, an integer")
    call check(near(tx_item(tx_tensor((1.0, 2.0)), stat, message), 0.0_real64), "no item")
    call check_refused(TX_ERR_DTYPE, "cannot hold")
    call check(len(tx_hardware_summary()) > 0, "a string result")
  end subroutine arithmetic

  subroutine counting()
    type(tx_tensor) :: t, values, indices, state, drawn
    type(tx_generator) :: generator
    t = tx_tensor(reshape([5, 1, 2, 9, 7, 3], [2, 3]))
    call check_values(tx_sum(t, dim=1), [6, 11, 10], "the full form under the short name")
    call check_values(tx_sum(t, dim=[-1]), [14, 13], "the last dim")
    call check_values(tx_slice(t, 2, 2, 3), [2, 7, 9, 3], "the end is included")
    call tx_topk(t, 1, values, indices, dim=2)
    call check_values(indices, [3, 2], "positions count from 1")
    call check_values(tx_gather(t, 2, indices), [7, 9], "and go back in")
    call tx_sort(t, t, indices, dim=1)
    call check_values(t, [1, 2, 3, 5, 9, 7], "a result in its argument's place")
    values = tx_sum(t, dim=0, stat=stat, errmsg=message)
    call check_refused(TX_ERR_INDEX, "dim counts from 1")

    generator = tx_generator(7)
    state = tx_get_rng_state(generator)
    drawn = tx_rand(4, generator=generator)
    call tx_set_rng_state(state, generator)
    call check(tx_allclose(drawn, tx_rand(4, generator=generator)), "a generator's state")
    state = tx_get_rng_state()
    drawn = tx_rand(4)
    call tx_set_rng_state(state)
    call check(tx_allclose(drawn, tx_rand(4)), "the process's state")
  end subroutine counting

  subroutine by_name()
    type(tx_tensor) :: t
    type(tx_list) :: results
    t = tx_tensor(reshape([1, 2, 3, 4], [2, 2]))
    call check_values(tx_call("add.Tensor", t, t, tx_keyword("alpha"), 2), [3, 9, 6, 12], "keyword")
    call check_values(tx_call("sum.dim_IntList", t, tx_ints([0]), TX_DEFAULT), [3, 7], "a list")
    call check_values(tx_call("clamp", t, TX_NONE, 2), [1, 2, 2, 2], "none")
    call check_values(tx_call("cat", tx_list(t, t), 1), [1, 3, 1, 3, 2, 4, 2, 4], "tensors")
    call check_values(tx_call("_local_scalar_dense", tx_sum(t)), [10], "a number")
    call check_values(tx_call("equal", t, t), [1], "a logical")
    t = tx_call("to.dtype", t, "float64")
    call check(t%dtype() == TX_FLOAT64, "a string")
    results = tx_call_list("unbind.int", t, 1)
    call check_values(results%at(2), [3, 4], "a list of results")
    t = tx_call("max.dim", t, 0, stat=stat, errmsg=message)
    call check_refused(TX_ERR_INVALID_ARGUMENT, "gave 2 results")
  end subroutine by_name

  !> The whole module is in scope, and takes none of these names.
  subroutine intrinsics()
    real(real64), parameter :: pi = 4 * atan(1.0_real64)
    integer :: scale, a(2, 2)
    scale = 2
    a = scale
    call check(sum(matmul(a, transpose(a))) == 32 .and. near(cos(pi), -1.0_real64), "intrinsics")
  end subroutine intrinsics

end program tensors
