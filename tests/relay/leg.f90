!> Fortran's leg of the relay: writes the seventh element, through a pointer.
module leg
  use, intrinsic :: iso_c_binding, only: c_double, c_loc, c_null_ptr, c_ptr
  use tensorx, only: TX_OK, tx_adopt, tx_tensor
  use tensorx_c, only: c_tx_from_dlpack, c_tx_to_dlpack
  implicit none (type, external)
  private
  public :: fortran_leg

contains

  type(c_ptr) function fortran_leg(baton, address) bind(c)
    type(c_ptr), value :: baton
    type(c_ptr), intent(out) :: address
    type(c_ptr) :: handle
    type(tx_tensor) :: whole
    real(c_double), pointer :: values(:)
    fortran_leg = c_null_ptr
    if (c_tx_from_dlpack(baton, handle) /= TX_OK) return
    whole = tx_adopt(handle)
    call whole%pointer(values)
    address = c_loc(values)
    values(7) = 70
    if (c_tx_to_dlpack(whole%handle(), handle) == TX_OK) fortran_leg = handle
  end function fortran_leg

end module leg
