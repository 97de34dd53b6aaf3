!> One run of a model on plain arrays. Each procedure does nothing if `status` is a failure.
module tensorx_runs
  use, intrinsic :: iso_c_binding, only: c_bool, c_loc, c_null_ptr, c_ptr, c_size_t
  use tensorx_constants, only: TX_CPU, TX_DEVICE_CPU, TX_ERR_INVALID_ARGUMENT, TX_OK, tx_device
  use tensorx_c, only: c_tx_copy, c_tx_is_read_only, c_tx_last_error, c_tx_program_forward, &
      c_tx_program_run, c_tx_release, c_tx_to_device
  use tensorx_errors, only: decimal, read_c_string, refuse
  use tensorx_arrays, only: check_fit, fill_apart, tx_array, wrap_array
  use tensorx_lists, only: release_all
  use tensorx_inputs, only: kept_inputs, lend_input, return_input
  use tensorx_traps, only: pause_traps, paused_traps, resume_traps
  implicit none (type, external)
  private
  public :: check_all, explain, fill_all, forward_handles, loaded, run_many, run_one, send

  !> What the owners of one model share.
  type :: loaded
    type(c_ptr) :: handle = c_null_ptr
    logical :: reverse_axes = .false.
    type(tx_device) :: device = TX_CPU
    integer(c_size_t) :: inputs = 0, outputs = 0
    !> Not if inputs go to a GPU, or to TorchScript, which may change a tensor's shape or gradient.
    logical :: keeps_inputs = .false.
    type(kept_inputs) :: kept
  end type loaded

contains

  !> As `run_many` for one input and one output, where its loops and sections would show in the time
  !> of a small network.
  recursive subroutine run_one(model, input, output, status)
    type(loaded), intent(inout), target :: model
    type(tx_array), intent(in) :: input, output
    integer, intent(inout) :: status
    type(c_ptr), target :: x, y
    type(c_ptr) :: held
    y = c_null_ptr
    call lend(model, input, x, held, status)
    call run_handles(model, c_loc(x), 1, c_loc(y), status)
    call check_result(model, output, "output", 1, y, status)
    call fill_apart(output, model%reverse_axes, y, status)
    call c_tx_release(y)
    call return_input(x, held)
  end subroutine run_one

  !> No output is written unless all of them fit.
  recursive subroutine run_many(model, inputs, outputs, status)
    type(loaded), intent(inout), target :: model
    type(tx_array), intent(in) :: inputs(:), outputs(:)
    integer, intent(inout) :: status
    ! Each has a handle to spare, so that it has an address.
    type(c_ptr), target :: x(size(inputs) + 1), y(size(outputs) + 1)
    type(c_ptr) :: held(size(inputs))
    integer :: k
    y = c_null_ptr
    do k = 1, size(inputs)
      call lend(model, inputs(k), x(k), held(k), status)
    end do
    call run_handles(model, c_loc(x), size(inputs), c_loc(y), status)
    call check_all(model, outputs, "output", y, status)
    call fill_all(model, outputs, y, status)
    call release_all(y)
    do k = 1, size(inputs)
      call return_input(x(k), held(k))
    end do
  end subroutine run_many

  recursive subroutine run_handles(model, inputs, input_count, outputs, status)
    type(loaded), intent(in) :: model
    type(c_ptr), value :: inputs, outputs
    integer, value :: input_count
    integer, intent(inout) :: status
    type(paused_traps) :: traps
    integer(c_size_t) :: count
    if (status /= TX_OK) return
    call pause_traps(traps)
    status = c_tx_program_run(model%handle, inputs, int(input_count, c_size_t), outputs, &
        model%outputs, count)
    call resume_traps(traps)
    if (status /= TX_OK) call explain(model, status)
  end subroutine run_handles

  !> As `run_handles`, but autograd records it, and a failure is in PyTorch's terms.
  recursive subroutine forward_handles(model, inputs, input_count, outputs, status)
    type(loaded), intent(in) :: model
    type(c_ptr), intent(in) :: inputs, outputs
    integer(c_size_t), intent(in) :: input_count
    integer, intent(inout) :: status
    type(paused_traps) :: traps
    integer(c_size_t) :: count
    if (status /= TX_OK) return
    call pause_traps(traps)
    status = c_tx_program_forward(model%handle, inputs, input_count, outputs, model%outputs, count)
    call resume_traps(traps)
  end subroutine forward_handles

  !> As `send`, but for `return_input`, so that the model may keep the handle.
  recursive subroutine lend(model, array, handle, held, status)
    type(loaded), intent(inout), target :: model
    type(tx_array), intent(in) :: array
    type(c_ptr), intent(out) :: handle, held
    integer, intent(inout) :: status
    held = c_null_ptr
    if (status == TX_OK .and. model%keeps_inputs) then
      call lend_input(model%kept, array, model%reverse_axes, handle, held, status)
    else
      call send(model, array, "an input", handle, status)
    end if
  end subroutine lend

  !> A read-only handle for the array, on the model's device.
  recursive subroutine send(model, array, name, handle, status)
    type(loaded), intent(in) :: model
    type(tx_array), intent(in) :: array
    character(*), intent(in) :: name
    type(c_ptr), intent(out) :: handle
    integer, intent(inout) :: status
    type(c_ptr) :: on_host
    call wrap_array(array, name, model%reverse_axes, .true., handle, status)
    if (status /= TX_OK .or. model%device%device_type == TX_DEVICE_CPU) return
    on_host = handle
    status = c_tx_to_device(on_host, model%device, handle)
    call c_tx_release(on_host)
  end subroutine send

  !> The library's message about an input is in PyTorch's terms. This adds what `reverse_axes` does.
  recursive subroutine explain(model, status)
    type(loaded), intent(in) :: model
    integer, intent(inout) :: status
    character(:), allocatable :: message
    if (status /= TX_ERR_INVALID_ARGUMENT) return
    call read_c_string(c_tx_last_error(), message)
    if (model%reverse_axes) then
      call refuse(status, TX_ERR_INVALID_ARGUMENT, message // &
          " (as the model sees the arrays, with their axes reversed by reverse_axes)")
    else if (index(message(:index(message, "], but its dim ")), ",") > 0) then
      ! The input has the right rank, of two or more, and a wrong extent.
      call refuse(status, TX_ERR_INVALID_ARGUMENT, message // &
          "; if your arrays have their axes in the opposite order, load with reverse_axes=.true.")
    end if
  end subroutine explain

  !> Checks a result, and copies it if it lies in an input, which filling may overwrite.
  recursive subroutine check_result(model, array, name, position, handle, status)
    type(loaded), intent(in) :: model
    type(tx_array), intent(in) :: array
    character(*), intent(in) :: name
    integer, intent(in) :: position
    type(c_ptr), intent(inout) :: handle
    integer, intent(inout) :: status
    character(:), allocatable :: message
    logical(c_bool) :: is_lent
    type(c_ptr) :: lent
    integer :: code
    if (status /= TX_OK) return
    call check_fit(array, "the array", model%reverse_axes, handle, status)
    is_lent = .false.
    if (status == TX_OK) status = c_tx_is_read_only(handle, is_lent)
    if (is_lent) then
      lent = handle
      status = c_tx_copy(lent, handle)
      call c_tx_release(lent)
    end if
    if (status == TX_OK) return
    call read_c_string(c_tx_last_error(), message)
    call refuse(code, status, name // " " // trim(decimal(position)) // ": " // message)
  end subroutine check_result

  recursive subroutine check_all(model, arrays, name, handles, status)
    type(loaded), intent(in) :: model
    type(tx_array), intent(in) :: arrays(:)
    character(*), intent(in) :: name
    type(c_ptr), intent(inout) :: handles(:)
    integer, intent(inout) :: status
    integer :: k
    do k = 1, size(arrays)
      call check_result(model, arrays(k), name, k, handles(k), status)
    end do
  end subroutine check_all

  recursive subroutine fill_all(model, arrays, handles, status)
    type(loaded), intent(in) :: model
    type(tx_array), intent(in) :: arrays(:)
    type(c_ptr), intent(in) :: handles(:)
    integer, intent(inout) :: status
    integer :: k
    do k = 1, size(arrays)
      call fill_apart(arrays(k), model%reverse_axes, handles(k), status)
    end do
  end subroutine fill_all

end module tensorx_runs
