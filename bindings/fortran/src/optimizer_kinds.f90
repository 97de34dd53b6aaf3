!> SGD, Adam, AdamW and L-BFGS. Each takes `torch.optim`'s options, with its defaults.
module tensorx_optimizer_kinds
  use, intrinsic :: iso_c_binding, only: c_char, c_int32_t, c_loc, c_null_char, c_ptr, c_size_t
  use, intrinsic :: iso_fortran_env, only: real64
  use tensorx_constants, only: TX_OK, TX_OPTIMIZER_ADAM, TX_OPTIMIZER_ADAMW, TX_OPTIMIZER_LBFGS, &
      TX_OPTIMIZER_SGD
  use tensorx_c, only: c_tx_optimizer_new, c_tx_optimizer_release, tx_optimizer_option
  use tensorx_errors, only: report
  use tensorx_ownership, only: hold
  use tensorx_numbers, only: to_real
  use tensorx_lists, only: borrow_list, tx_list
  use tensorx_optimizers, only: tx_optimizer
  implicit none (type, external)
  private
  public :: tx_adam, tx_adamw, tx_lbfgs, tx_sgd

  integer, parameter :: MAX_OPTIONS = 10

  !> The options that a call names.
  type :: options
    integer :: status = TX_OK
    integer :: count = 0
    character(32, c_char) :: names(MAX_OPTIONS)
    real(real64) :: values(MAX_OPTIONS)
  end type options

contains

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
    call make(optimizer, "tx_sgd", TX_OPTIMIZER_SGD, params, given, stat, errmsg)
  end function tx_sgd

  !> `beta1` and `beta2` are PyTorch's `betas`.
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
    call make(optimizer, "tx_adam", TX_OPTIMIZER_ADAM, params, given, stat, errmsg)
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
    call make(optimizer, "tx_adamw", TX_OPTIMIZER_ADAMW, params, given, stat, errmsg)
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
    call make(optimizer, "tx_lbfgs", TX_OPTIMIZER_LBFGS, params, given, stat, errmsg)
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

  recursive subroutine make(optimizer, operation, kind, params, given, stat, errmsg)
    type(tx_optimizer), intent(inout) :: optimizer
    character(*), intent(in) :: operation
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
    call borrow_list(params, operation // ": params", status, first, count)
    if (status == TX_OK) status = c_tx_optimizer_new(int(kind, c_int32_t), first, count, &
        c_loc(named), int(given%count, c_size_t), handle)
    if (status == TX_OK) call hold(optimizer, handle, c_tx_optimizer_release)
    call report(status, stat, errmsg)
  end subroutine make

end module tensorx_optimizer_kinds
