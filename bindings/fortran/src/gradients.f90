!> Clipping the gradients of a list of parameters.
module tensorx_gradients
  use, intrinsic :: iso_c_binding, only: c_loc
  use tensorx_constants, only: TX_OK
  use tensorx_c, only: c_tx_clip_grad_norm_, c_tx_clip_grad_value_
  use tensorx_tensors, only: tx_tensor
  use tensorx_lists, only: tx_list
  use tensorx_frames, only: begin, finish, frame
  use tensorx_passing, only: pass_bool, pass_float, pass_list
  use tensorx_giving, only: give_tensor
  implicit none (type, external)
  private
  public :: tx_clip_grad_norm_, tx_clip_grad_value_

contains

  !> Scales them so that their joint norm is at most `max_norm`. `norm` is what it was before.
  recursive subroutine tx_clip_grad_norm_(params, max_norm, norm_type, error_if_nonfinite, norm, &
      stat, errmsg)
    type(tx_list), intent(in) :: params
    class(*), intent(in) :: max_norm
    class(*), intent(in), optional :: norm_type
    logical, intent(in), optional :: error_if_nonfinite
    type(tx_tensor), intent(inout), optional :: norm
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(frame), target :: f
    call begin(f, "tx_clip_grad_norm_")
    call pass_list(f, "params", params)
    call pass_float(f, "max_norm", max_norm)
    call pass_float(f, "norm_type", norm_type, 2)
    call pass_bool(f, error_if_nonfinite, .false.)
    if (f%status == TX_OK) f%status = c_tx_clip_grad_norm_(f%slots(1)%at, f%slots(1)%count, &
        f%slots(2)%float, f%slots(3)%float, f%slots(4)%flag, c_loc(f%tensors))
    call give_tensor(f, norm)
    call finish(f, stat, errmsg)
  end subroutine tx_clip_grad_norm_

  !> Clamps each element to between `-clip_value` and `clip_value`.
  recursive subroutine tx_clip_grad_value_(params, clip_value, stat, errmsg)
    type(tx_list), intent(in) :: params
    class(*), intent(in) :: clip_value
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(frame), target :: f
    call begin(f, "tx_clip_grad_value_")
    call pass_list(f, "params", params)
    call pass_float(f, "clip_value", clip_value)
    if (f%status == TX_OK) then
      f%status = c_tx_clip_grad_value_(f%slots(1)%at, f%slots(1)%count, f%slots(2)%float)
    end if
    call finish(f, stat, errmsg)
  end subroutine tx_clip_grad_value_

end module tensorx_gradients
