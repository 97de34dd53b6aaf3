!> The gradients of a model's output with respect to its inputs, on plain arrays.
module tensorx_slopes
  use, intrinsic :: iso_c_binding, only: c_bool, c_loc, c_null_ptr, c_ptr, c_size_t
  use tensorx_constants, only: TX_ERR_INVALID_ARGUMENT, TX_OK
  use tensorx_c, only: c_tx_gradients, c_tx_is_grad_enabled, c_tx_ones_like, c_tx_release, &
      c_tx_set_grad_enabled, c_tx_set_requires_grad
  use tensorx_errors, only: decimal, refuse
  use tensorx_arrays, only: check_fit, tx_array
  use tensorx_lists, only: check_position, release_all
  use tensorx_traps, only: pause_traps, paused_traps, resume_traps
  use tensorx_runs, only: check_all, explain, fill_all, forward_handles, loaded, send
  implicit none (type, external)
  private
  public :: differentiate

contains

  !> Runs the model, and fills `gradients` with those of output `of` for the inputs `by`. That
  !> output is summed, with the weights `dy` if given.
  recursive subroutine differentiate(model, inputs, outputs, gradients, of, by, dy, status)
    type(loaded), intent(in) :: model
    type(tx_array), intent(in) :: inputs(:), outputs(:), gradients(:)
    integer, intent(in) :: of, by(:)
    type(tx_array), intent(in), optional :: dy
    integer, intent(inout) :: status
    logical(c_bool), parameter :: NO = .false., YES = .true.
    ! Each has a handle to spare, so that it has an address.
    type(c_ptr), target :: x(size(inputs) + 1), y(size(outputs) + 1), seed(1)
    type(c_ptr), target :: leaves(size(by) + 1), dx(size(by) + 1)
    type(paused_traps) :: traps
    type(c_ptr) :: plain
    logical(c_bool) :: was_enabled
    integer(c_size_t) :: count
    integer :: k
    x = c_null_ptr
    y = c_null_ptr
    dx = c_null_ptr
    seed = c_null_ptr
    call check_position("gradient: `of`", of, size(outputs), status)
    if (status == TX_OK .and. size(by) /= size(gradients)) call refuse(status, &
        TX_ERR_INVALID_ARGUMENT, "gradient: `by` has " // trim(decimal(size(by))) // &
        " items, but `gradients` has " // trim(decimal(size(gradients))))
    do k = 1, size(inputs)
      call send(model, inputs(k), "an input", x(k), status)
    end do
    do k = 1, size(by)
      call check_position("gradient: an item of `by`", by(k), size(inputs), status)
      if (status /= TX_OK) exit
      if (all(by(:k - 1) /= by(k))) then
        plain = x(by(k))
        status = c_tx_set_requires_grad(plain, YES, x(by(k)))
        call c_tx_release(plain)
      end if
      leaves(k) = x(by(k))
    end do

    was_enabled = YES
    if (status == TX_OK) status = c_tx_is_grad_enabled(was_enabled)
    if (.not. was_enabled) status = c_tx_set_grad_enabled(YES)
    if (status == TX_OK) then
      call forward_handles(model, c_loc(x), size(inputs, kind=c_size_t), c_loc(y), status)
      call explain(model, status)
    end if
    if (.not. was_enabled) k = c_tx_set_grad_enabled(NO)
    call check_all(model, outputs, "output", y, status)

    call pause_traps(traps)
    if (present(dy) .and. status == TX_OK) then
      call check_fit(dy, "gradient: dy", model%reverse_axes, y(of), status)
      call send(model, dy, "dy", seed(1), status)
    else if (status == TX_OK) then
      status = c_tx_ones_like(y(of), seed(1))
    end if
    if (status == TX_OK) status = c_tx_gradients(c_loc(y(of)), 1_c_size_t, c_loc(leaves), &
        size(by, kind=c_size_t), c_loc(seed), 1_c_size_t, NO, NO, &
        c_loc(dx), size(dx, kind=c_size_t), count)
    call resume_traps(traps)
    call check_all(model, gradients, "gradient", dx, status)
    call fill_all(model, outputs, y, status)
    call fill_all(model, gradients, dx, status)
    call release_all([x, y, dx, seed])
  end subroutine differentiate

end module tensorx_slopes
