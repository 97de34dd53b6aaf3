!> Optimizers, a model's state, and kernels. The values are worked out by hand.
module trained
  use, intrinsic :: iso_fortran_env, only: real64
  use tensorx
  implicit none (type, external)
  private
  public :: fit, fitted, optimizer, scaled_rows

  type(tx_tensor) :: fitted
  type(tx_optimizer) :: optimizer

contains

  subroutine fit(loss)
    real(real64), intent(out) :: loss
    type(tx_tensor) :: squares
    call optimizer%zero_grad()
    squares = tx_sum((fitted - 3)**2)
    call tx_backward(squares)
    loss = tx_item(squares)
  end subroutine fit

  !> y(i, j) = factor * i * x(i, j) + shift
  subroutine scaled_rows(args)
    type(tx_kernel_arguments), intent(inout) :: args
    real(real64), pointer :: x(:, :), y(:, :)
    integer :: i
    call args%tensors(1)%pointer(x, read_only=.true.)
    call args%tensors(4)%pointer(y)
    if (args%real(2) < 0) call args%fail("the factor is negative")
    do i = 1, size(x, 1)
      y(i, :) = args%real(2) * i * x(i, :) + args%integer(3)
    end do
  end subroutine scaled_rows

end module trained

program training
  use, intrinsic :: iso_fortran_env, only: real64
  use checks, only: check, check_refused, check_values, message, near, stat
  use tensorx
  use trained, only: fit, fitted, optimizer, scaled_rows
  implicit none (type, external)

  call on_own_arrays()
  call on_a_model()
  call kernels()
  call check(tx_live_tensor_count() == 0, "every handle is released")
  print *, "done"

contains

  subroutine on_own_arrays()
    real(real64), target :: w(2)
    real(real64) :: loss
    type(tx_tensor) :: norm, other
    w = [1, 2]
    fitted = tx_wrap(w)
    call tx_requires_grad_(fitted)
    optimizer = tx_sgd(tx_list(fitted), lr=0.25, momentum=0.5)
    call optimizer%step(fit, loss)
    call check(near(loss, 5.0_real64) .and. all(near(w, [2.0_real64, 2.5_real64])), "SGD")
    call optimizer%step(fit)
    call check(all(near(w, 3.0_real64)), "momentum")

    w = [0, -1]
    call fit(loss)
    call tx_clip_grad_norm_(tx_list(fitted), 100, norm=norm)
    call check_values(norm, [10], "the norm")
    call tx_clip_grad_value_(tx_list(fitted), 7)
    call check_values(tx_grad(fitted), [-6, -7], "clipped")
    call optimizer%zero_grad(set_to_none=.false.)
    call check_values(tx_grad(fitted), [0, 0], "zeros")

    other = tx_set_requires_grad(tx_zeros(1))
    call optimizer%add_group(tx_list(other))
    call optimizer%set_lr(2)
    call optimizer%set_option("lr", 0.5, group=2)
    call check(near(optimizer%option("lr"), 2.0_real64), "the first group")
    call check(near(optimizer%option("lr", 2), 0.5_real64), "the second")
    call optimizer%set_option("lr", 1, 3, stat, message)
    call check_refused(TX_ERR_INDEX, "must be from 1 to 2")

    w = [1, 5]
    optimizer = tx_adamw(tx_list(fitted), lr=0.5, eps=0, weight_decay=1, maximize=.true.)
    call optimizer%step(fit)
    call check(all(near(w, [0.0_real64, 3.0_real64])), "AdamW")
    optimizer = tx_lbfgs(tx_list(fitted), strong_wolfe=.true.)
    call optimizer%step(fit)
    call check(all(abs(w - 3) < 1e-6_real64), "L-BFGS")
    optimizer = tx_adam(tx_list(fitted), lr=-1, stat=stat, errmsg=message)
    call check_refused(TX_ERR_INVALID_ARGUMENT, "lr")
    call optimizer%release()
    call fitted%release()
  end subroutine on_own_arrays

  subroutine on_a_model()
    real(real64), parameter :: x(2, 2) = reshape([1, 2, 3, 4], [2, 2])
    type(tx_program) :: model
    type(tx_weights) :: state, none
    type(tx_tensor) :: t
    real(real64) :: y(2)
    call model%load("line.pt2")
    state = model%named_parameters()
    call check(state%size() == 1 .and. state%name(1) == "slope", "parameters")
    state = model%buffers()
    call check(state%name(1) == "offset", "buffers")
    state = model%state_dict()
    call state%set("slope", tx_tensor([10.0, 100.0]))
    call model%load_state_dict(state)
    call model%run(x, y)
    call check(all(nint(y) == [310, 420]), "new weights")
    call model%load_state_dict(none, stat, message)
    call check(stat /= TX_OK .and. index(message, "slope") > 0, "a missing weight")
    t = state%get("bias", stat, message)
    call check_refused(TX_ERR_INVALID_ARGUMENT, "no tensor is named `bias`")
  end subroutine on_a_model

  subroutine kernels()
    character(*), parameter :: schema = "lab::rows(Tensor x, float factor, int shift) -> Tensor"
    type(tx_tensor) :: x, y
    call tx_define_operator(schema, scaled_rows, "(n,m)->(n,m)", dtypes="float64", &
        keeps_tensors=.true.)
    x = tx_tensor(reshape([real(real64) :: 1, 2, 3, 4, 5, 6], [2, 3]))
    call check_values(tx_call("lab::rows", x, 10.0, 1), [11, 31, 51, 41, 81, 121], "a kernel")
    y = tx_call("lab::rows", x, -1.0, 0, stat=stat, errmsg=message)
    call check_refused(TX_ERR_CALLBACK, "the factor is negative")
    call tx_define_operator(schema, scaled_rows, "(n,m)->(n,m)", stat=stat, errmsg=message)
    call check_refused(TX_ERR_INVALID_ARGUMENT, "lab::rows")
  end subroutine kernels

end program training
