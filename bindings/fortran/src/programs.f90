!> A model from PyTorch, on plain arrays or on tensors.
module tensorx_programs
  use, intrinsic :: iso_c_binding, only: c_bool, c_char, c_f_pointer, c_loc, c_null_char, &
      c_null_ptr, c_ptr, c_size_t
  use, intrinsic :: iso_fortran_env, only: int8, int16, int32, int64, real32, real64
  use tensorx_constants, only: TX_DEVICE_CPU, TX_ERR_INVALID_ARGUMENT, TX_OK, &
      TX_PROGRAM_TORCHSCRIPT, tx_device
  use tensorx_c, only: c_tx_program_buffers, c_tx_program_input_count, c_tx_program_kind, &
      c_tx_program_load, c_tx_program_load_state_dict, c_tx_program_output_count, &
      c_tx_program_parameters, c_tx_program_release, c_tx_program_save, &
      c_tx_program_set_requires_grad, c_tx_program_set_training, c_tx_program_state_dict
  use tensorx_errors, only: decimal, is_true, refuse, report
  use tensorx_ownership, only: borrow, borrowed, hold, holder, share
  use tensorx_arrays, only: describe, tx_array
  use tensorx_tensors, only: take, tx_tensor
  use tensorx_lists, only: borrow_list, take_list, tx_list
  use tensorx_weights, only: get_state, put_state, tx_weights
  use tensorx_random, only: device_or_cpu
  use tensorx_inputs, only: forget_inputs
  use tensorx_traps, only: pause_traps, paused_traps, resume_traps
  use tensorx_runs, only: forward_handles, loaded, run_many, run_one
  use tensorx_slopes, only: differentiate
  implicit none (type, external)
  private
  public :: tx_program

  type, abstract, extends(holder) :: program_assignment
  contains
    procedure, private :: assign
    generic :: assignment(=) => assign
  end type program_assignment

  !> Assignment shares the model. Several threads may run one at once.
  type, extends(program_assignment) :: tx_program
  contains
    procedure, private :: run_arrays, gradient_arrays, forward_tensor, forward_list
    generic :: run => run_arrays
    generic :: gradient => gradient_arrays
    generic :: forward => forward_tensor, forward_list
    procedure :: load
    procedure :: handle => program_handle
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
    class(program_assignment), intent(inout) :: self
    type(tx_program), intent(in) :: other
    call share(self, other)
  end subroutine assign

  recursive subroutine unload(place) bind(c, name="")
    type(c_ptr), value :: place
    type(loaded), pointer :: model
    call c_f_pointer(place, model)
    call forget_inputs(model%kept)
    call c_tx_program_release(model%handle)
    deallocate (model)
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
    type(loaded), pointer :: made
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
      allocate (made)
      made%handle = handle
      made%reverse_axes = is_true(reverse_axes)
      made%device = device_or_cpu(device)
      status = c_tx_program_kind(handle, form)
      made%keeps_inputs = made%device%device_type == TX_DEVICE_CPU .and. &
          form /= TX_PROGRAM_TORCHSCRIPT
      if (status == TX_OK) status = c_tx_program_input_count(handle, made%inputs)
      if (status == TX_OK) status = c_tx_program_output_count(handle, made%outputs)
      call hold(self, c_loc(made), unload)
    end if
    call report(status, stat, errmsg)
  end subroutine load

  !> The first step of a call. `name` is for messages. A call with room for `outputs` must have room
  !> for just the model's. After a failure, `model` is an empty one.
  recursive subroutine open_model(self, name, model, status, outputs)
    class(tx_program), intent(in) :: self
    character(*), intent(in) :: name
    type(loaded), intent(out), pointer :: model
    integer, intent(out) :: status
    integer, intent(in), optional :: outputs
    type(loaded), target, save :: none
    type(c_ptr) :: place
    model => none
    status = TX_OK
    call borrow(self, name, place, status)
    if (status /= TX_OK) return
    call c_f_pointer(place, model)
    if (.not. present(outputs)) return
    if (outputs /= model%outputs) call refuse(status, TX_ERR_INVALID_ARGUMENT, name // " has " // &
        trim(decimal(int(model%outputs))) // " outputs, but the call has " // &
        trim(decimal(outputs)))
  end subroutine open_model

  !> The C handle, borrowed, for the functions of `tensorx_c`.
  recursive type(c_ptr) function program_handle(self)
    class(tx_program), intent(in) :: self
    type(loaded), pointer :: model
    call c_f_pointer(borrowed(self, "handle: the model"), model)
    program_handle = model%handle
  end function program_handle

  recursive integer function input_count(self)
    class(tx_program), intent(in) :: self
    type(loaded), pointer :: model
    call c_f_pointer(borrowed(self, "input_count: the model"), model)
    input_count = int(model%inputs)
  end function input_count

  recursive integer function output_count(self)
    class(tx_program), intent(in) :: self
    type(loaded), pointer :: model
    call c_f_pointer(borrowed(self, "output_count: the model"), model)
    output_count = int(model%outputs)
  end function output_count

  !> Saves it with its present weights, as the kind of file that it was loaded from.
  recursive subroutine save_program(self, path, stat, errmsg)
    class(tx_program), intent(in) :: self
    character(*), intent(in) :: path
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(loaded), pointer :: model
    integer :: status
    call open_model(self, "save: the model", model, status)
    if (status == TX_OK) status = c_tx_program_save(model%handle, trim(path) // c_null_char)
    call report(status, stat, errmsg)
  end subroutine save_program

  !> `arrays` are x and y.
  recursive subroutine run_pair(self, arrays, stat, errmsg)
    class(tx_program), intent(in) :: self
    type(tx_array), intent(in) :: arrays(2)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(loaded), pointer :: model
    integer :: status
    call open_model(self, "run: the model", model, status, 1)
    call run_one(model, arrays(1), arrays(2), status)
    call report(status, stat, errmsg)
  end subroutine run_pair

  recursive subroutine run_arrays(self, inputs, outputs, stat, errmsg)
    class(tx_program), intent(in) :: self
    type(tx_array), intent(in) :: inputs(:), outputs(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(loaded), pointer :: model
    integer :: status
    call open_model(self, "run: the model", model, status, size(outputs))
    call run_many(model, inputs, outputs, status)
    call report(status, stat, errmsg)
  end subroutine run_arrays

  !> `arrays` are x, y, dx and dy.
  recursive subroutine gradient_pair(self, arrays, has_dy, stat, errmsg)
    class(tx_program), intent(in) :: self
    type(tx_array), intent(in) :: arrays(4)
    logical, intent(in) :: has_dy
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    if (has_dy) then
      call gradient_arrays(self, arrays(1:1), arrays(2:2), arrays(3:3), dy=arrays(4), stat=stat, &
          errmsg=errmsg)
    else
      call gradient_arrays(self, arrays(1:1), arrays(2:2), arrays(3:3), stat=stat, errmsg=errmsg)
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
    type(loaded), pointer :: model
    integer :: status, output, k
    output = 1
    if (present(of)) output = of
    allocate (chosen, source=[(k, k=1, size(gradients))])
    if (present(by)) chosen = by
    call open_model(self, "gradient: the model", model, status, size(outputs))
    call differentiate(model, inputs, outputs, gradients, output, chosen, dy, status)
    call report(status, stat, errmsg)
  end subroutine gradient_arrays

  !> Runs a model of one input and one output, and autograd records it.
  recursive function forward_tensor(self, x, stat, errmsg) result(y)
    class(tx_program), intent(in) :: self
    type(tx_tensor), intent(in) :: x
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tx_tensor) :: y
    type(c_ptr), target :: input, output
    type(loaded), pointer :: model
    integer :: status
    call open_model(self, "forward: the model", model, status, 1)
    call borrow(x, "forward: x", input, status)
    call forward_handles(model, c_loc(input), 1_c_size_t, c_loc(output), status)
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
    type(c_ptr), allocatable, target :: handles(:)
    type(loaded), pointer :: model
    type(c_ptr) :: first
    integer(c_size_t) :: count
    integer :: status
    call open_model(self, "forward: the model", model, status)
    call borrow_list(inputs, "forward: inputs", status, first, count)
    allocate (handles(model%outputs + 1))
    call forward_handles(model, first, count, c_loc(handles), status)
    if (status == TX_OK) call take_list(outputs, handles(:model%outputs))
    call report(status, stat, errmsg)
  end function forward_list

  !> Sets whether every floating or complex parameter requires a gradient.
  recursive subroutine set_requires_grad(self, flag, stat, errmsg)
    class(tx_program), intent(in) :: self
    logical, intent(in) :: flag
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(loaded), pointer :: model
    integer :: status
    call open_model(self, "set_requires_grad: the model", model, status)
    if (status == TX_OK) then
      status = c_tx_program_set_requires_grad(model%handle, logical(flag, c_bool))
    end if
    call report(status, stat, errmsg)
  end subroutine set_requires_grad

  !> Puts a TorchScript module in training or evaluation mode.
  recursive subroutine set_training(self, flag, stat, errmsg)
    class(tx_program), intent(in) :: self
    logical, intent(in) :: flag
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(loaded), pointer :: model
    integer :: status
    call open_model(self, "set_training: the model", model, status)
    if (status == TX_OK) status = c_tx_program_set_training(model%handle, logical(flag, c_bool))
    call report(status, stat, errmsg)
  end subroutine set_training

  !> The model's own parameters, sorted by name, for an optimizer.
  recursive function parameters(self, stat, errmsg) result(list)
    class(tx_program), intent(in) :: self
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tx_list) :: list
    type(tx_weights) :: named
    type(loaded), pointer :: model
    integer :: status
    call open_model(self, "parameters: the model", model, status)
    call get_state(model%handle, c_tx_program_parameters, named, status)
    call report(status, stat, errmsg)
    list = named%tensors()
  end function parameters

  recursive function named_parameters(self, stat, errmsg) result(weights)
    class(tx_program), intent(in) :: self
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tx_weights) :: weights
    type(loaded), pointer :: model
    integer :: status
    call open_model(self, "named_parameters: the model", model, status)
    call get_state(model%handle, c_tx_program_parameters, weights, status)
    call report(status, stat, errmsg)
  end function named_parameters

  recursive function buffers(self, stat, errmsg) result(weights)
    class(tx_program), intent(in) :: self
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tx_weights) :: weights
    type(loaded), pointer :: model
    integer :: status
    call open_model(self, "buffers: the model", model, status)
    call get_state(model%handle, c_tx_program_buffers, weights, status)
    call report(status, stat, errmsg)
  end function buffers

  !> The parameters and persistent buffers, on the model's own memory.
  recursive function state_dict(self, stat, errmsg) result(weights)
    class(tx_program), intent(in) :: self
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tx_weights) :: weights
    type(loaded), pointer :: model
    integer :: status
    call open_model(self, "state_dict: the model", model, status)
    call get_state(model%handle, c_tx_program_state_dict, weights, status)
    call report(status, stat, errmsg)
  end function state_dict

  !> Copies new values in. If they do not fit, nothing changes.
  recursive subroutine load_state_dict(self, state, stat, errmsg)
    class(tx_program), intent(in) :: self
    type(tx_weights), intent(in) :: state
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(loaded), pointer :: model
    integer :: status
    call open_model(self, "load_state_dict: the model", model, status)
    call put_state(model%handle, c_tx_program_load_state_dict, state, status)
    call report(status, stat, errmsg)
  end subroutine load_state_dict

  include "generated/program_kinds.inc"

end module tensorx_programs
