!> SGD, Adam, AdamW and L-BFGS.
module tensorx_optimizers
  use, intrinsic :: iso_c_binding, only: c_bool, c_char, c_double, c_f_pointer, c_funloc, &
      c_int32_t, c_loc, c_null_char, c_null_ptr, c_ptr, c_size_t
  use, intrinsic :: iso_fortran_env, only: real64
  use tensorx_constants, only: TX_OK, TX_OPTIMIZER_ADAM, TX_OPTIMIZER_ADAMW, TX_OPTIMIZER_LBFGS, &
      TX_OPTIMIZER_SGD
  use tensorx_c, only: c_tx_optimizer_add_group, c_tx_optimizer_get_option, &
      c_tx_optimizer_group_count, c_tx_optimizer_load_state_dict, c_tx_optimizer_new, &
      c_tx_optimizer_release, c_tx_optimizer_set_lr, c_tx_optimizer_set_options, &
      c_tx_optimizer_state_dict, c_tx_optimizer_step, c_tx_optimizer_step_with, &
      c_tx_optimizer_zero_grad, tx_optimizer_option
  use tensorx_errors, only: report
  use tensorx_ownership, only: borrow, hold, holder, share
  use tensorx_numbers, only: to_real
  use tensorx_lists, only: borrow_list, check_position, tx_list
  use tensorx_weights, only: get_state, put_state, tx_weights
  implicit none (type, external)
  private
  public :: tx_adam, tx_adamw, tx_closure, tx_lbfgs, tx_optimizer, tx_sgd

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

  integer, parameter :: MAX_OPTIONS = 10

  !> Those that a call names.
  type :: options
    integer :: status = TX_OK
    integer :: count = 0
    character(32, c_char) :: names(MAX_OPTIONS)
    real(real64) :: values(MAX_OPTIONS)
  end type options

  !> Assignment shares the optimizer. Groups count from 1.
  type, extends(holder) :: tx_optimizer
  contains
    procedure, private :: assign
    generic :: assignment(=) => assign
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
    class(tx_optimizer), intent(inout) :: self
    type(tx_optimizer), intent(in) :: other
    call share(self, other)
  end subroutine assign

  !> Each takes `torch.optim`'s options, with its defaults.
  recursive function tx_sgd(params, lr, momentum, dampening, weight_decay, nesterov, maximize, &
      capturable, stat, errmsg) result(optimizer)
    type(tx_list), intent(in) :: params
    class(*), intent(in), optional :: lr, momentum, dampening, weight_decay
    logical, intent(in), optional :: nesterov, maximize, capturable
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tx_optimizer) :: optimizer
    type(options) :: given
    call add_number(given, "lr", lr)
    call add_number(given, "momentum", momentum)
    call add_number(given, "dampening", dampening)
    call add_number(given, "weight_decay", weight_decay)
    call add_flag(given, "nesterov", nesterov)
    call add_flag(given, "maximize", maximize)
    call add_flag(given, "capturable", capturable)
    call make(optimizer, TX_OPTIMIZER_SGD, params, given, stat, errmsg)
  end function tx_sgd

  !> `betas` are `beta1` and `beta2`.
  recursive function tx_adam(params, lr, beta1, beta2, eps, weight_decay, amsgrad, maximize, &
      capturable, decoupled_weight_decay, stat, errmsg) result(optimizer)
    type(tx_list), intent(in) :: params
    class(*), intent(in), optional :: lr, beta1, beta2, eps, weight_decay
    logical, intent(in), optional :: amsgrad, maximize, capturable, decoupled_weight_decay
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tx_optimizer) :: optimizer
    type(options) :: given
    call add_adam_options(given, lr, beta1, beta2, eps, weight_decay, amsgrad, maximize, &
        capturable)
    call add_flag(given, "decoupled_weight_decay", decoupled_weight_decay)
    call make(optimizer, TX_OPTIMIZER_ADAM, params, given, stat, errmsg)
  end function tx_adam

  !> Adam with decoupled weight decay.
  recursive function tx_adamw(params, lr, beta1, beta2, eps, weight_decay, amsgrad, maximize, &
      capturable, stat, errmsg) result(optimizer)
    type(tx_list), intent(in) :: params
    class(*), intent(in), optional :: lr, beta1, beta2, eps, weight_decay
    logical, intent(in), optional :: amsgrad, maximize, capturable
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tx_optimizer) :: optimizer
    type(options) :: given
    call add_adam_options(given, lr, beta1, beta2, eps, weight_decay, amsgrad, maximize, &
        capturable)
    call make(optimizer, TX_OPTIMIZER_ADAMW, params, given, stat, errmsg)
  end function tx_adamw

  !> Its `step` needs a closure.
  recursive function tx_lbfgs(params, lr, max_iter, max_eval, tolerance_grad, tolerance_change, &
      history_size, strong_wolfe, maximize, stat, errmsg) result(optimizer)
    type(tx_list), intent(in) :: params
    class(*), intent(in), optional :: lr, max_iter, max_eval, tolerance_grad, tolerance_change, &
        history_size
    logical, intent(in), optional :: strong_wolfe, maximize
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tx_optimizer) :: optimizer
    type(options) :: given
    call add_number(given, "lr", lr)
    call add_number(given, "max_iter", max_iter)
    call add_number(given, "max_eval", max_eval)
    call add_number(given, "tolerance_grad", tolerance_grad)
    call add_number(given, "tolerance_change", tolerance_change)
    call add_number(given, "history_size", history_size)
    call add_flag(given, "strong_wolfe", strong_wolfe)
    call add_flag(given, "maximize", maximize)
    call make(optimizer, TX_OPTIMIZER_LBFGS, params, given, stat, errmsg)
  end function tx_lbfgs

  recursive subroutine add_adam_options(given, lr, beta1, beta2, eps, weight_decay, amsgrad, &
      maximize, capturable)
    type(options), intent(inout) :: given
    class(*), intent(in), optional :: lr, beta1, beta2, eps, weight_decay
    logical, intent(in), optional :: amsgrad, maximize, capturable
    call add_number(given, "lr", lr)
    call add_number(given, "beta1", beta1)
    call add_number(given, "beta2", beta2)
    call add_number(given, "eps", eps)
    call add_number(given, "weight_decay", weight_decay)
    call add_flag(given, "amsgrad", amsgrad)
    call add_flag(given, "maximize", maximize)
    call add_flag(given, "capturable", capturable)
  end subroutine add_adam_options

  recursive subroutine add_number(given, name, number)
    type(options), intent(inout) :: given
    character(*), intent(in) :: name
    class(*), intent(in), optional :: number
    if (.not. present(number)) return
    given%count = given%count + 1
    given%names(given%count) = name // c_null_char
    call to_real(number, name, given%values(given%count), given%status)
  end subroutine add_number

  recursive subroutine add_flag(given, name, flag)
    type(options), intent(inout) :: given
    character(*), intent(in) :: name
    logical, intent(in), optional :: flag
    if (present(flag)) call add_number(given, name, flag)
  end subroutine add_flag

  recursive subroutine make(optimizer, kind, params, given, stat, errmsg)
    type(tx_optimizer), intent(inout) :: optimizer
    integer, intent(in) :: kind
    type(tx_list), intent(in) :: params
    type(options), intent(in), target :: given
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tx_optimizer_option), target :: named(MAX_OPTIONS)
    type(c_ptr) :: first, handle
    integer(c_size_t) :: count
    integer :: status, k
    status = given%status
    do k = 1, given%count
      named(k) = tx_optimizer_option(c_loc(given%names(k)), given%values(k))
    end do
    call borrow_list(params, "params", status, first, count)
    if (status == TX_OK) status = c_tx_optimizer_new(int(kind, c_int32_t), first, count, &
        c_loc(named), int(given%count, c_size_t), handle)
    if (status == TX_OK) call hold(optimizer, handle, c_tx_optimizer_release)
    call report(status, stat, errmsg)
  end subroutine make

  !> The first step of a call. `from_0` is `group`, by default the first, as C counts it.
  recursive subroutine open_optimizer(self, handle, status, group, from_0)
    class(tx_optimizer), intent(in) :: self
    type(c_ptr), intent(out) :: handle
    integer, intent(out) :: status
    integer, intent(in), optional :: group
    integer(c_size_t), intent(out), optional :: from_0
    status = TX_OK
    call borrow(self, "the optimizer", handle, status)
    if (present(from_0)) from_0 = 0
    if (status /= TX_OK .or. .not. present(group)) return
    call check_position("the optimizer's group", group, self%group_count(), status)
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
    call open_optimizer(self, handle, status)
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
    call open_optimizer(self, handle, status)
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
    call open_optimizer(self, handle, status)
    call borrow_list(params, "add_group: params", status, first, count)
    if (status == TX_OK) then
      status = c_tx_optimizer_add_group(handle, first, count, c_null_ptr, 0_c_size_t)
    end if
    call report(status, stat, errmsg)
  end subroutine add_group

  recursive integer function group_count(self)
    class(tx_optimizer), intent(in) :: self
    integer(c_size_t) :: count
    call report(int(c_tx_optimizer_group_count(self%handle(), count)))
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
    call open_optimizer(self, handle, status, group, from_0)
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
    call open_optimizer(self, handle, status, group, from_0)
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
    call open_optimizer(self, handle, status)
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
    call get_state(self, c_tx_optimizer_state_dict, state, stat, errmsg)
  end function state_dict

  !> Goes on from the state of an optimizer of this kind, with parameters of these shapes.
  recursive subroutine load_state_dict(self, state, stat, errmsg)
    class(tx_optimizer), intent(in) :: self
    type(tx_weights), intent(in) :: state
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call put_state(self, c_tx_optimizer_load_state_dict, state, stat, errmsg)
  end subroutine load_state_dict

end module tensorx_optimizers
