!> A model from PyTorch, on plain arrays or on tensors.
module tensorx_programs
  use, intrinsic :: iso_c_binding, only: c_bool, c_char, c_f_pointer, c_loc, c_null_char, &
      c_null_ptr, c_ptr, c_size_t
  use, intrinsic :: iso_fortran_env, only: int8, int16, int32, int64, real32, real64
  use tensorx_constants, only: TX_CPU, TX_DEVICE_CPU, TX_ERR_INVALID_ARGUMENT, TX_OK, &
      TX_PROGRAM_TORCHSCRIPT, tx_device
  use tensorx_c, only: c_tx_copy, c_tx_gradients, c_tx_is_grad_enabled, c_tx_is_read_only, &
      c_tx_last_error, c_tx_ones_like, c_tx_program_kind, &
      c_tx_program_buffers, c_tx_program_forward, c_tx_program_input_count, c_tx_program_load, &
      c_tx_program_load_state_dict, c_tx_program_output_count, c_tx_program_parameters, &
      c_tx_program_release, c_tx_program_run, c_tx_program_save, c_tx_program_set_requires_grad, &
      c_tx_program_set_training, c_tx_program_state_dict, c_tx_release, c_tx_set_grad_enabled, &
      c_tx_set_requires_grad, c_tx_to_device
  use tensorx_errors, only: decimal, is_true, read_c_string, refuse, report
  use tensorx_ownership, only: borrow, hold, holder, share
  use tensorx_arrays, only: check_fit, describe, fill_apart, tx_array, wrap_array
  use tensorx_tensors, only: take, tx_tensor
  use tensorx_lists, only: borrow_list, check_position, release_all, take_list, tx_list
  use tensorx_weights, only: get_state, put_state, tx_weights
  use tensorx_random, only: device_or_cpu
  use tensorx_inputs, only: forget_inputs, kept_inputs, lend_input, return_input
  use tensorx_traps, only: pause_traps, paused_traps, resume_traps
  implicit none (type, external)
  private
  public :: tx_program

  !> What the owners of one model share.
  type :: loaded
    type(c_ptr) :: handle
    type(kept_inputs) :: kept
  end type loaded

  !> Assignment shares the model. Several threads may run one at once.
  type, extends(holder) :: tx_program
    private
    logical :: reverse_axes = .false.
    type(tx_device) :: device = TX_CPU
    integer(c_size_t) :: inputs = 0, outputs = 0
    !> NULL if inputs go to a GPU, or to TorchScript, which may change a tensor's shape or gradient.
    type(kept_inputs), pointer :: kept => null()
  contains
    procedure, private :: assign, run_arrays, gradient_arrays, forward_tensor, forward_list
    generic :: assignment(=) => assign
    generic :: run => run_arrays
    generic :: gradient => gradient_arrays
    generic :: forward => forward_tensor, forward_list
    procedure :: load
    procedure :: save => save_program
    procedure :: input_count
    procedure :: output_count
    procedure :: set_requires_grad
    procedure :: set_training
    procedure :: parameters
    procedure :: named_parameters
    procedure :: buffers
    procedure :: state_dict
    procedure :: load_state_dict
    include "generated/program_bindings.inc"
  end type tx_program

contains

  impure elemental subroutine assign(self, other)
    class(tx_program), intent(inout) :: self
    type(tx_program), intent(in) :: other
    call share(self, other)
    self%reverse_axes = other%reverse_axes
    self%device = other%device
    self%inputs = other%inputs
    self%outputs = other%outputs
    self%kept => other%kept
  end subroutine assign

  recursive subroutine unload(place) bind(c, name="")
    type(c_ptr), value :: place
    type(loaded), pointer :: whole
    call c_f_pointer(place, whole)
    call forget_inputs(whole%kept)
    call c_tx_program_release(whole%handle)
    deallocate (whole)
  end subroutine unload

  !> Loads an exported archive, a TorchScript module or a compiled package. `model` picks one of
  !> several in the file. With `reverse_axes`, a plain array's last index is the model's first.
  recursive subroutine load(self, path, device, reverse_axes, model, stat, errmsg)
    class(tx_program), intent(inout) :: self
    character(*), intent(in) :: path
    type(tx_device), intent(in), optional :: device
    logical, intent(in), optional :: reverse_axes
    character(*), intent(in), optional :: model
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:, c_char), allocatable, target :: name
    type(loaded), pointer :: whole
    type(paused_traps) :: traps
    type(c_ptr) :: chosen, handle
    integer(int32) :: form
    integer :: status
    chosen = c_null_ptr
    if (present(model)) then
      name = trim(model) // c_null_char
      chosen = c_loc(name)
    end if
    call pause_traps(traps)
    status = c_tx_program_load(trim(path) // c_null_char, chosen, device_or_cpu(device), handle)
    call resume_traps(traps)
    if (status == TX_OK) then
      allocate (whole)
      whole%handle = handle
      call hold(self, handle, unload, c_loc(whole))
      self%reverse_axes = is_true(reverse_axes)
      self%device = device_or_cpu(device)
      status = c_tx_program_kind(handle, form)
      self%kept => whole%kept
      if (form == TX_PROGRAM_TORCHSCRIPT .or. .not. is_on_host(self)) nullify (self%kept)
    end if
    if (status == TX_OK) status = c_tx_program_input_count(handle, self%inputs)
    if (status == TX_OK) status = c_tx_program_output_count(handle, self%outputs)
    call report(status, stat, errmsg)
  end subroutine load

  !> Saves it with its present weights, as the kind of file that it was loaded from.
  recursive subroutine save_program(self, path, stat, errmsg)
    class(tx_program), intent(in) :: self
    character(*), intent(in) :: path
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: handle
    integer :: status
    call open_model(self, handle, status)
    if (status == TX_OK) status = c_tx_program_save(handle, trim(path) // c_null_char)
    call report(status, stat, errmsg)
  end subroutine save_program

  pure recursive logical function is_on_host(self)
    type(tx_program), intent(in) :: self
    is_on_host = self%device%device_type == TX_DEVICE_CPU
  end function is_on_host

  pure recursive integer function input_count(self)
    class(tx_program), intent(in) :: self
    input_count = int(self%inputs)
  end function input_count

  pure recursive integer function output_count(self)
    class(tx_program), intent(in) :: self
    output_count = int(self%outputs)
  end function output_count

  !> The first step of a call. One with room for `outputs` must have room for just the model's.
  recursive subroutine open_model(self, handle, status, outputs)
    class(tx_program), intent(in) :: self
    type(c_ptr), intent(out) :: handle
    integer, intent(out) :: status
    integer, intent(in), optional :: outputs
    status = TX_OK
    call borrow(self, "the model", handle, status)
    if (status /= TX_OK .or. .not. present(outputs)) return
    if (outputs /= self%outputs) call refuse(status, TX_ERR_INVALID_ARGUMENT, &
        "the model has " // trim(decimal(self%output_count())) // " outputs, but the call has " // &
        trim(decimal(outputs)))
  end subroutine open_model

  !> As `run_arrays` for one input and one output, where its loops and sections would show in the
  !> time of a small network.
  recursive subroutine run_pair(self, arrays, stat, errmsg)
    class(tx_program), intent(in) :: self
    type(tx_array), intent(in) :: arrays(2)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr), target :: x, y
    type(c_ptr) :: model, held
    integer :: status
    y = c_null_ptr
    call open_model(self, model, status, 1)
    call lend(self, arrays(1), x, held, status)
    call run_handles(self, model, c_loc(x), 1, c_loc(y), status)
    call check_result(self, arrays(2), "output", 1, y, status)
    call fill_apart(arrays(2), self%reverse_axes, y, status)
    call c_tx_release(y)
    call return_input(x, held)
    call report(status, stat, errmsg)
  end subroutine run_pair

  recursive subroutine run_arrays(self, inputs, outputs, stat, errmsg)
    class(tx_program), intent(in) :: self
    type(tx_array), intent(in) :: inputs(:), outputs(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    ! Each has a handle to spare, so that it has an address.
    type(c_ptr), target :: x(size(inputs) + 1), y(size(outputs) + 1)
    type(c_ptr) :: model, held(size(inputs))
    integer :: status, k
    y = c_null_ptr
    call open_model(self, model, status, size(outputs))
    do k = 1, size(inputs)
      call lend(self, inputs(k), x(k), held(k), status)
    end do
    call run_handles(self, model, c_loc(x), size(inputs), c_loc(y), status)
    call check_all(self, outputs, "output", y, status)
    call fill_all(self, outputs, y, status)
    call release_all(y)
    do k = 1, size(inputs)
      call return_input(x(k), held(k))
    end do
    call report(status, stat, errmsg)
  end subroutine run_arrays

  recursive subroutine run_handles(self, model, inputs, input_count, outputs, status)
    type(tx_program), intent(in) :: self
    type(c_ptr), value :: model, inputs, outputs
    integer, value :: input_count
    integer, intent(inout) :: status
    type(paused_traps) :: traps
    integer(c_size_t) :: count
    if (status /= TX_OK) return
    call pause_traps(traps)
    status = c_tx_program_run(model, inputs, int(input_count, c_size_t), outputs, self%outputs, &
        count)
    call resume_traps(traps)
    if (status /= TX_OK) call explain(self, status)
  end subroutine run_handles

  !> As `send`, but for `return_input`, so that the model may keep the handle.
  recursive subroutine lend(self, array, handle, held, status)
    type(tx_program), intent(in) :: self
    type(tx_array), intent(in) :: array
    type(c_ptr), intent(out) :: handle, held
    integer, intent(inout) :: status
    held = c_null_ptr
    if (status == TX_OK .and. associated(self%kept)) then
      call lend_input(self%kept, array, self%reverse_axes, handle, held, status)
    else
      call send(self, array, "an input", handle, status)
    end if
  end subroutine lend

  !> A read-only handle for the array, on the model's device.
  recursive subroutine send(self, array, name, handle, status)
    type(tx_program), intent(in) :: self
    type(tx_array), intent(in) :: array
    character(*), intent(in) :: name
    type(c_ptr), intent(out) :: handle
    integer, intent(inout) :: status
    type(c_ptr) :: on_host
    call wrap_array(array, name, self%reverse_axes, .true., handle, status)
    if (status /= TX_OK .or. is_on_host(self)) return
    on_host = handle
    status = c_tx_to_device(on_host, self%device, handle)
    call c_tx_release(on_host)
  end subroutine send

  !> The library's message about an input is in PyTorch's terms.
  recursive subroutine explain(self, status)
    type(tx_program), intent(in) :: self
    integer, intent(inout) :: status
    character(:), allocatable :: message
    if (status /= TX_ERR_INVALID_ARGUMENT) return
    call read_c_string(c_tx_last_error(), message)
    if (self%reverse_axes) then
      call refuse(status, TX_ERR_INVALID_ARGUMENT, message // &
          " (as the model sees the arrays, with their axes reversed by reverse_axes)")
    else if (index(message(:index(message, "], but its dim ")), ",") > 0) then
      ! The input has the right rank, of two or more, and a wrong extent.
      call refuse(status, TX_ERR_INVALID_ARGUMENT, message // &
          "; if your arrays have their axes in the opposite order, load with reverse_axes=.true.")
    end if
  end subroutine explain

  !> Checks a result, and copies it if it lies in an input, which filling may overwrite.
  recursive subroutine check_result(self, array, name, position, handle, status)
    type(tx_program), intent(in) :: self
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
    call check_fit(array, "the array", self%reverse_axes, handle, status)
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

  recursive subroutine check_all(self, arrays, name, handles, status)
    class(tx_program), intent(in) :: self
    type(tx_array), intent(in) :: arrays(:)
    character(*), intent(in) :: name
    type(c_ptr), intent(inout) :: handles(:)
    integer, intent(inout) :: status
    integer :: k
    do k = 1, size(arrays)
      call check_result(self, arrays(k), name, k, handles(k), status)
    end do
  end subroutine check_all

  recursive subroutine fill_all(self, arrays, handles, status)
    class(tx_program), intent(in) :: self
    type(tx_array), intent(in) :: arrays(:)
    type(c_ptr), intent(in) :: handles(:)
    integer, intent(inout) :: status
    integer :: k
    do k = 1, size(arrays)
      call fill_apart(arrays(k), self%reverse_axes, handles(k), status)
    end do
  end subroutine fill_all

  !> `arrays` are x, y, dx and dy.
  recursive subroutine gradient_pair(self, arrays, has_dy, stat, errmsg)
    class(tx_program), intent(in) :: self
    type(tx_array), intent(in) :: arrays(4)
    logical, intent(in) :: has_dy
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    if (has_dy) then
      call differentiate(self, arrays(1:1), arrays(2:2), arrays(3:3), 1, [1], arrays(4), stat, &
          errmsg)
    else
      call differentiate(self, arrays(1:1), arrays(2:2), arrays(3:3), 1, [1], stat=stat, &
          errmsg=errmsg)
    end if
  end subroutine gradient_pair

  !> Runs the model, and fills `gradients` with those of output `of`, by default the first, for the
  !> inputs `by`, by default the first ones. The output is summed, with the weights `dy` if given.
  recursive subroutine gradient_arrays(self, inputs, outputs, gradients, of, by, dy, stat, errmsg)
    class(tx_program), intent(in) :: self
    type(tx_array), intent(in) :: inputs(:), outputs(:), gradients(:)
    integer, intent(in), optional :: of, by(:)
    type(tx_array), intent(in), optional :: dy
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer, allocatable :: chosen(:)
    integer :: output, k
    output = 1
    if (present(of)) output = of
    allocate (chosen, source=[(k, k=1, size(gradients))])
    if (present(by)) chosen = by
    call differentiate(self, inputs, outputs, gradients, output, chosen, dy, stat, errmsg)
  end subroutine gradient_arrays

  recursive subroutine differentiate(self, inputs, outputs, gradients, of, by, dy, stat, errmsg)
    class(tx_program), intent(in) :: self
    type(tx_array), intent(in) :: inputs(:), outputs(:), gradients(:)
    integer, intent(in) :: of, by(:)
    type(tx_array), intent(in), optional :: dy
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    logical(c_bool), parameter :: NO = .false., YES = .true.
    ! Each has a handle to spare, so that it has an address.
    type(c_ptr), target :: x(size(inputs) + 1), y(size(outputs) + 1), seed(1)
    type(c_ptr), target :: leaves(size(by) + 1), dx(size(by) + 1)
    type(paused_traps) :: traps
    type(c_ptr) :: model, plain
    logical(c_bool) :: was_enabled
    integer(c_size_t) :: count
    integer :: status, k
    x = c_null_ptr
    y = c_null_ptr
    dx = c_null_ptr
    seed = c_null_ptr
    call open_model(self, model, status, size(outputs))
    call check_position("gradient: `of`", of, size(outputs), status)
    if (status == TX_OK .and. size(by) /= size(gradients)) call refuse(status, &
        TX_ERR_INVALID_ARGUMENT, "gradient: `by` has " // trim(decimal(size(by))) // &
        " items, but `gradients` has " // trim(decimal(size(gradients))))
    do k = 1, size(inputs)
      call send(self, inputs(k), "an input", x(k), status)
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

    call pause_traps(traps)
    was_enabled = YES
    if (status == TX_OK) status = c_tx_is_grad_enabled(was_enabled)
    if (.not. was_enabled) status = c_tx_set_grad_enabled(YES)
    if (status == TX_OK) then
      status = c_tx_program_forward(model, c_loc(x), size(inputs, kind=c_size_t), c_loc(y), &
          self%outputs, count)
      call explain(self, status)
    end if
    if (.not. was_enabled) k = c_tx_set_grad_enabled(NO)
    call check_all(self, outputs, "output", y, status)

    if (present(dy) .and. status == TX_OK) then
      call check_fit(dy, "gradient: dy", self%reverse_axes, y(of), status)
      call send(self, dy, "dy", seed(1), status)
    else if (status == TX_OK) then
      status = c_tx_ones_like(y(of), seed(1))
    end if
    if (status == TX_OK) status = c_tx_gradients(c_loc(y(of)), 1_c_size_t, c_loc(leaves), &
        size(by, kind=c_size_t), c_loc(seed), 1_c_size_t, NO, NO, &
        c_loc(dx), size(dx, kind=c_size_t), count)
    call resume_traps(traps)
    call check_all(self, gradients, "gradient", dx, status)
    call fill_all(self, outputs, y, status)
    call fill_all(self, gradients, dx, status)
    call release_all([x, y, dx, seed])
    call report(status, stat, errmsg)
  end subroutine differentiate

  !> Runs a model of one input and one output, and autograd records it.
  recursive function forward_tensor(self, x, stat, errmsg) result(y)
    class(tx_program), intent(in) :: self
    type(tx_tensor), intent(in) :: x
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tx_tensor) :: y
    type(c_ptr), target :: input, output
    type(paused_traps) :: traps
    type(c_ptr) :: model
    integer(c_size_t) :: count
    integer :: status
    call open_model(self, model, status, 1)
    call borrow(x, "forward: x", input, status)
    if (status == TX_OK) then
      call pause_traps(traps)
      status = c_tx_program_forward(model, c_loc(input), 1_c_size_t, c_loc(output), 1_c_size_t, &
          count)
      call resume_traps(traps)
    end if
    if (status == TX_OK) call take(y, output)
    call report(status, stat, errmsg)
  end function forward_tensor

  !> The same for any number of each.
  recursive function forward_list(self, inputs, stat, errmsg) result(outputs)
    class(tx_program), intent(in) :: self
    type(tx_list), intent(in) :: inputs
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tx_list) :: outputs
    type(c_ptr), target :: handles(self%outputs + 1)
    type(paused_traps) :: traps
    type(c_ptr) :: model, first
    integer(c_size_t) :: n, count
    integer :: status
    call open_model(self, model, status)
    call borrow_list(inputs, "forward: inputs", status, first, n)
    if (status == TX_OK) then
      call pause_traps(traps)
      status = c_tx_program_forward(model, first, n, c_loc(handles), self%outputs, count)
      call resume_traps(traps)
    end if
    if (status == TX_OK) call take_list(outputs, handles(:self%outputs))
    call report(status, stat, errmsg)
  end function forward_list

  !> Sets whether every floating or complex parameter requires a gradient.
  recursive subroutine set_requires_grad(self, flag, stat, errmsg)
    class(tx_program), intent(in) :: self
    logical, intent(in) :: flag
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: handle
    integer :: status
    call open_model(self, handle, status)
    if (status == TX_OK) status = c_tx_program_set_requires_grad(handle, logical(flag, c_bool))
    call report(status, stat, errmsg)
  end subroutine set_requires_grad

  !> Puts a TorchScript module in training or evaluation mode.
  recursive subroutine set_training(self, flag, stat, errmsg)
    class(tx_program), intent(in) :: self
    logical, intent(in) :: flag
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: handle
    integer :: status
    call open_model(self, handle, status)
    if (status == TX_OK) status = c_tx_program_set_training(handle, logical(flag, c_bool))
    call report(status, stat, errmsg)
  end subroutine set_training

  !> The model's own parameters, sorted by name, for an optimizer.
  recursive function parameters(self, stat, errmsg) result(list)
    class(tx_program), intent(in) :: self
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tx_list) :: list
    type(tx_weights) :: named
    call get_state(self, c_tx_program_parameters, named, stat, errmsg)
    list = named%tensors()
  end function parameters

  recursive function named_parameters(self, stat, errmsg) result(weights)
    class(tx_program), intent(in) :: self
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tx_weights) :: weights
    call get_state(self, c_tx_program_parameters, weights, stat, errmsg)
  end function named_parameters

  recursive function buffers(self, stat, errmsg) result(weights)
    class(tx_program), intent(in) :: self
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tx_weights) :: weights
    call get_state(self, c_tx_program_buffers, weights, stat, errmsg)
  end function buffers

  !> The parameters and persistent buffers, on the model's own memory.
  recursive function state_dict(self, stat, errmsg) result(weights)
    class(tx_program), intent(in) :: self
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tx_weights) :: weights
    call get_state(self, c_tx_program_state_dict, weights, stat, errmsg)
  end function state_dict

  !> Copies new values in. If they do not fit, nothing changes.
  recursive subroutine load_state_dict(self, state, stat, errmsg)
    class(tx_program), intent(in) :: self
    type(tx_weights), intent(in) :: state
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call put_state(self, c_tx_program_load_state_dict, state, stat, errmsg)
  end subroutine load_state_dict

  include "generated/program_kinds.inc"

end module tensorx_programs
