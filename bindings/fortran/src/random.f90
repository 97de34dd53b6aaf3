!> Generators of random numbers, and their state.
module tensorx_random
  use, intrinsic :: iso_c_binding, only: c_null_ptr, c_ptr
  use, intrinsic :: iso_fortran_env, only: int64
  use tensorx_constants, only: TX_CPU, TX_OK, tx_device
  use tensorx_c, only: c_tx_generator_new, c_tx_generator_release, c_tx_generator_set_state, &
      c_tx_generator_state, c_tx_get_rng_state, c_tx_set_rng_state
  use tensorx_errors, only: report
  use tensorx_ownership, only: borrow, c_holder, hold, share
  use tensorx_numbers, only: to_integer
  use tensorx_tensors, only: take, tx_tensor
  implicit none (type, external)
  private
  public :: device_or_cpu, tx_generator, tx_get_rng_state, tx_set_rng_state

  type, abstract, extends(c_holder) :: generator_assignment
  contains
    procedure, private :: assign
    generic :: assignment(=) => assign
  end type generator_assignment

  type, extends(generator_assignment) :: tx_generator
  end type tx_generator

  interface tx_generator
    module procedure seeded
  end interface tx_generator

contains

  impure elemental subroutine assign(self, other)
    class(generator_assignment), intent(inout) :: self
    type(tx_generator), intent(in) :: other
    call share(self, other)
  end subroutine assign

  !> It draws what a `torch.Generator` with this seed draws.
  recursive function seeded(seed, device, stat, errmsg) result(generator)
    class(*), intent(in) :: seed
    type(tx_device), intent(in), optional :: device
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tx_generator) :: generator
    integer(int64) :: number
    type(c_ptr) :: handle
    integer :: status
    status = TX_OK
    call to_integer(seed, "tx_generator: seed", number, status)
    if (status == TX_OK) status = c_tx_generator_new(number, device_or_cpu(device), handle)
    if (status == TX_OK) call hold(generator, handle, c_tx_generator_release)
    call report(status, stat, errmsg)
  end function seeded

  !> The place that `generator` has reached, or else the process's own generator for `device`.
  recursive function tx_get_rng_state(generator, device, stat, errmsg) result(state)
    type(tx_generator), intent(in), optional :: generator
    type(tx_device), intent(in), optional :: device
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tx_tensor) :: state
    type(c_ptr) :: own, bytes
    integer :: status
    status = TX_OK
    bytes = c_null_ptr
    if (present(generator)) then
      call borrow(generator, "tx_get_rng_state: generator", own, status)
      if (status == TX_OK) status = c_tx_generator_state(own, bytes)
    else
      status = c_tx_get_rng_state(device_or_cpu(device), bytes)
    end if
    call take(state, bytes)
    call report(status, stat, errmsg)
  end function tx_get_rng_state

  !> Goes on from a place that `tx_get_rng_state` gave.
  recursive subroutine tx_set_rng_state(state, generator, device, stat, errmsg)
    type(tx_tensor), intent(in) :: state
    type(tx_generator), intent(in), optional :: generator
    type(tx_device), intent(in), optional :: device
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: own, bytes
    integer :: status
    status = TX_OK
    call borrow(state, "tx_set_rng_state: state", bytes, status)
    if (present(generator)) then
      call borrow(generator, "tx_set_rng_state: generator", own, status)
      if (status == TX_OK) status = c_tx_generator_set_state(own, bytes)
    else if (status == TX_OK) then
      status = c_tx_set_rng_state(bytes, device_or_cpu(device))
    end if
    call report(status, stat, errmsg)
  end subroutine tx_set_rng_state

  pure recursive type(tx_device) function device_or_cpu(device)
    type(tx_device), intent(in), optional :: device
    device_or_cpu = TX_CPU
    if (present(device)) device_or_cpu = device
  end function device_or_cpu

end module tensorx_random
