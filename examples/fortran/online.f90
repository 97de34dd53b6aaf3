!> Trains the network while a simulation runs, on the simulation's own arrays. Given the argument
!> `resume`, it goes on from where the last run ended.
program online
  use, intrinsic :: iso_fortran_env, only: int64, real64
  use tensorx, only: tx_adam, tx_backward, tx_item, tx_mse_loss, tx_optimizer, tx_program, &
      tx_tensor, tx_weights, tx_wrap
  implicit none (type, external)
  integer, parameter :: cells = 32, steps = 200
  real(real64), target :: stencil(cells, 3), flux(cells)
  type(tx_program) :: model
  type(tx_optimizer) :: optimizer
  type(tx_weights) :: checkpoint
  type(tx_tensor) :: x, truth, loss, saved_step
  integer(int64) :: step, done
  character(6) :: mode

  call get_command_argument(1, mode)
  call model%load("closure.pt2")
  call model%set_requires_grad(.true.)
  optimizer = tx_adam(model%parameters(), lr=0.01_real64)
  done = 0
  if (mode == "resume") then
    call checkpoint%load("checkpoint.safetensors")
    call model%load_state_dict(part("model."))
    call optimizer%load_state_dict(part("optimizer."))
    saved_step = checkpoint%get("step")
    call saved_step%get(done)
  end if

  x = tx_wrap(stencil)
  truth = tx_wrap(flux)
  do step = done + 1, done + steps
    call simulate(step)
    loss = tx_mse_loss(model%forward(x), truth)
    call optimizer%zero_grad()
    call tx_backward(loss)
    call optimizer%step()
    if (mod(step, 50_int64) == 0) print *, step, tx_item(loss)
  end do

  ! One file is saved whole or not at all, so its parts agree even if the program is killed.
  call set_part("model.", model%state_dict())
  call set_part("optimizer.", optimizer%state_dict())
  call checkpoint%set("step", tx_tensor(done + steps))
  call checkpoint%save("checkpoint.safetensors")

contains

  !> Puts `state` in the checkpoint, with `prefix` before each name.
  subroutine set_part(prefix, state)
    character(*), intent(in) :: prefix
    type(tx_weights), intent(in) :: state
    integer :: k
    do k = 1, state%size()
      call checkpoint%set(prefix // state%name(k), state%get(state%name(k)))
    end do
  end subroutine set_part

  !> What `set_part` put under `prefix`.
  function part(prefix) result(state)
    character(*), intent(in) :: prefix
    type(tx_weights) :: state
    character(:), allocatable :: name
    integer :: k
    do k = 1, checkpoint%size()
      name = checkpoint%name(k)
      if (index(name, prefix) == 1) call state%set(name(len(prefix) + 1:), checkpoint%get(name))
    end do
  end function part

  !> Stands for the expensive scheme that the network is to replace: a travelling wave's flux.
  subroutine simulate(time)
    integer(int64), intent(in) :: time
    integer :: i, k
    do concurrent (i = 1:cells, k = 1:3)
      stencil(i, k) = sin(0.2_real64 * (i + k) - 0.05_real64 * time)
    end do
    flux = stencil(:, 2)**2 / 2 - (stencil(:, 3) - stencil(:, 1))
  end subroutine simulate

end program online
