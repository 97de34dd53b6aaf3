!> What every optimizer can do.
module tensorx_optimizers
  use, intrinsic :: iso_c_binding, only: c_bool, c_char, c_double, c_f_pointer, c_funloc, &
      c_int32_t, c_loc, c_null_char, c_null_ptr, c_ptr, c_size_t
  use, intrinsic :: iso_fortran_env, only: real64
  use tensorx_constants, only: TX_OK
  use tensorx_c, only: c_tx_optimizer_add_group, c_tx_optimizer_get_option, &
      c_tx_optimizer_group_count, c_tx_optimizer_load_state_dict, c_tx_optimizer_set_lr, &
      c_tx_optimizer_set_options, c_tx_optimizer_state_dict, c_tx_optimizer_step, &
      c_tx_optimizer_step_with, c_tx_optimizer_zero_grad, tx_optimizer_option
  use tensorx_errors, only: report
  use tensorx_ownership, only: borrow, borrowed, c_holder, share
  use tensorx_numbers, only: to_real
  use tensorx_lists, only: borrow_list, check_position, tx_list
  use tensorx_weights, only: get_state, put_state, tx_weights
  implicit none (type, external)
  private
  public :: tx_closure, tx_optimizer

  abstract interface
    !> Clears the gradients, computes them anew, and gives the loss.
    subroutine tx_closure(loss)
      import
      implicit none (type, external)
      real(real64), intent(out) :: loss
    end subroutine tx_closure
  end interface

  type :: closure_context
    procedure(tx_closure), pointer, nopass :: closure
  end type closure_context

  type, abstract, extends(c_holder) :: optimizer_assignment
  contains
    procedure, private :: assign
    generic :: assignment(=) => assign
  end type optimizer_assignment

  !> Assignment shares the optimizer. Groups count from 1.
  type, extends(optimizer_assignment) :: tx_optimizer
  contains
    procedure :: step
    procedure :: zero_grad
    procedure :: add_group
    procedure :: group_count
    procedure :: option
    procedure :: set_option
    procedure :: set_lr
    procedure :: state_dict
    procedure :: load_state_dict
  end type tx_optimizer

contains

  impure elemental subroutine assign(self, other)
    class(optimizer_assignment), intent(inout) :: self
    type(tx_optimizer), intent(in) :: other
    call share(self, other)
  end subroutine assign

  !> The first step of a call. `from_0` is `group`, by default the first, as C counts it.
  recursive subroutine open_optimizer(self, operation, handle, status, group, from_0)
    class(tx_optimizer), intent(in) :: self
    character(*), intent(in) :: operation
    type(c_ptr), intent(out) :: handle
    integer, intent(out) :: status
    integer, intent(in), optional :: group
    integer(c_size_t), intent(out), optional :: from_0
    status = TX_OK
    call borrow(self, operation // ": the optimizer", handle, status)
    if (present(from_0)) from_0 = 0
    if (status /= TX_OK .or. .not. present(group)) return
    call check_position(operation // ": the group", group, self%group_count(), status)
    from_0 = group - 1
  end subroutine open_optimizer

  !> Updates each parameter that has a gradient. It first runs `closure`: once, or several times
  !> for L-BFGS. `loss` is then the first loss.
  recursive subroutine step(self, closure, loss, stat, errmsg)
    class(tx_optimizer), intent(in) :: self
    procedure(tx_closure), optional :: closure
    real(real64), intent(inout), optional :: loss
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(closure_context), target :: context
    real(c_double), target :: first_loss
    type(c_ptr) :: handle
    integer :: status
    call open_optimizer(self, "step", handle, status)
    if (status == TX_OK .and. present(closure)) then
      context%closure => closure
      status = c_tx_optimizer_step_with(handle, c_funloc(run_closure), c_loc(context), &
          c_loc(first_loss))
      if (status == TX_OK .and. present(loss)) loss = first_loss
    else if (status == TX_OK) then
      status = c_tx_optimizer_step(handle)
    end if
    call report(status, stat, errmsg)
  end subroutine step

  recursive integer(c_int32_t) function run_closure(place, loss) bind(c, name="")
    type(c_ptr), value :: place
    real(c_double), intent(out) :: loss
    type(closure_context), pointer :: context
    call c_f_pointer(place, context)
    call context%closure(loss)
    run_closure = TX_OK
  end function run_closure

  !> Drops every gradient, or fills it with zeros if `set_to_none` is false.
  recursive subroutine zero_grad(self, set_to_none, stat, errmsg)
    class(tx_optimizer), intent(in) :: self
    logical, intent(in), optional :: set_to_none
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    logical(c_bool) :: drops
    type(c_ptr) :: handle
    integer :: status
    drops = .true.
    if (present(set_to_none)) drops = logical(set_to_none, c_bool)
    call open_optimizer(self, "zero_grad", handle, status)
    if (status == TX_OK) status = c_tx_optimizer_zero_grad(handle, drops)
    call report(status, stat, errmsg)
  end subroutine zero_grad

  !> Adds a group with the options that the optimizer was made with. `set_option` changes them.
  recursive subroutine add_group(self, params, stat, errmsg)
    class(tx_optimizer), intent(in) :: self
    type(tx_list), intent(in) :: params
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: handle, first
    integer(c_size_t) :: count
    integer :: status
    call open_optimizer(self, "add_group", handle, status)
    call borrow_list(params, "add_group: params", status, first, count)
    if (status == TX_OK) then
      status = c_tx_optimizer_add_group(handle, first, count, c_null_ptr, 0_c_size_t)
    end if
    call report(status, stat, errmsg)
  end subroutine add_group

  recursive integer function group_count(self)
    class(tx_optimizer), intent(in) :: self
    integer(c_size_t) :: count
    call report(int(c_tx_optimizer_group_count(borrowed(self, "group_count: the optimizer"), &
        count)))
    group_count = int(count)
  end function group_count

  !> The value of a group's option. A flag is 0 or 1.
  recursive function option(self, name, group, stat, errmsg) result(value)
    class(tx_optimizer), intent(in) :: self
    character(*), intent(in) :: name
    integer, intent(in), optional :: group
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    real(real64) :: value
    type(c_ptr) :: handle
    integer(c_size_t) :: from_0
    integer :: status
    value = 0
    call open_optimizer(self, "option", handle, status, group, from_0)
    if (status == TX_OK) then
      status = c_tx_optimizer_get_option(handle, from_0, trim(name) // c_null_char, value)
    end if
    call report(status, stat, errmsg)
  end function option

  recursive subroutine set_option(self, name, value, group, stat, errmsg)
    class(tx_optimizer), intent(in) :: self
    character(*), intent(in) :: name
    class(*), intent(in) :: value
    integer, intent(in), optional :: group
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(len(name) + 1, c_char), target :: c_name
    type(tx_optimizer_option), target :: named
    type(c_ptr) :: handle
    integer(c_size_t) :: from_0
    integer :: status
    call open_optimizer(self, "set_option", handle, status, group, from_0)
    c_name = trim(name) // c_null_char
    named%name = c_loc(c_name)
    call to_real(value, "set_option: value", named%value, status)
    if (status == TX_OK) then
      status = c_tx_optimizer_set_options(handle, from_0, c_loc(named), 1_c_size_t)
    end if
    call report(status, stat, errmsg)
  end subroutine set_option

  !> Sets the learning rate of every group.
  recursive subroutine set_lr(self, lr, stat, errmsg)
    class(tx_optimizer), intent(in) :: self
    class(*), intent(in) :: lr
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    real(real64) :: rate
    type(c_ptr) :: handle
    integer :: status
    call open_optimizer(self, "set_lr", handle, status)
    call to_real(lr, "set_lr: lr", rate, status)
    if (status == TX_OK) status = c_tx_optimizer_set_lr(handle, rate)
    call report(status, stat, errmsg)
  end subroutine set_lr

  !> All that is needed to resume. The next step changes the large tensors, so save it at once.
  recursive function state_dict(self, stat, errmsg) result(state)
    class(tx_optimizer), intent(in) :: self
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tx_weights) :: state
    type(c_ptr) :: handle
    integer :: status
    call open_optimizer(self, "state_dict", handle, status)
    call get_state(handle, c_tx_optimizer_state_dict, state, status)
    call report(status, stat, errmsg)
  end function state_dict

  !> Goes on from the state of an optimizer of this kind, with parameters of these shapes.
  recursive subroutine load_state_dict(self, state, stat, errmsg)
    class(tx_optimizer), intent(in) :: self
    type(tx_weights), intent(in) :: state
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: handle
    integer :: status
    call open_optimizer(self, "load_state_dict", handle, status)
    call put_state(handle, c_tx_optimizer_load_state_dict, state, status)
    call report(status, stat, errmsg)
  end subroutine load_state_dict

end module tensorx_optimizers
