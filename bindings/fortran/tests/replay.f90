!> What the program that test_conformance.py writes needs: inputs, and a line for each result.
module replay
  use, intrinsic :: iso_c_binding, only: c_bool, c_loc, c_null_funptr, c_null_ptr, c_ptr, c_size_t
  use, intrinsic :: iso_fortran_env, only: int64, real64
  use checks, only: stat
  use tensorx
  use tensorx_c, only: c_tx_to_read_only, c_tx_wrap
  implicit none (type, external)
  private
  public :: double, read_only, shifted, show, show_list, strided, succeeded

contains

  !> The real with these bits.
  elemental real(real64) function double(bits)
    integer(int64), intent(in) :: bits
    double = transfer(bits, double)
  end function double

  function strided(memory, extents, strides) result(t)
    real(real64), intent(in) :: memory(:)
    integer(int64), intent(in), target :: extents(:), strides(:)
    type(tx_tensor) :: t
    real(real64), pointer :: kept(:)
    type(c_ptr) :: handle
    allocate (kept, source=memory)
    stat = c_tx_wrap(c_loc(kept), c_loc(extents), c_loc(strides), size(extents, kind=c_size_t), &
        TX_FLOAT64, TX_CPU, .false._c_bool, c_null_funptr, c_null_ptr, handle)
    t = tx_adopt(handle)
  end function strided

  function read_only(t) result(locked)
    type(tx_tensor), intent(in) :: t
    type(tx_tensor) :: locked
    type(c_ptr) :: handle
    stat = c_tx_to_read_only(t%handle(), handle)
    locked = tx_adopt(handle)
  end function read_only

  !> Positions plus `amount`. Anything else stays as it is.
  function shifted(t, amount) result(moved)
    type(tx_tensor), intent(in) :: t
    integer, intent(in) :: amount
    type(tx_tensor) :: moved
    type(tx_dtype) :: dtype
    moved = t
    if (.not. t%is_set()) return
    dtype = t%dtype()
    if (dtype%code <= TX_UINT8%code) moved = t + amount
  end function shifted

  logical function succeeded()
    print *, "step", stat
    succeeded = stat == TX_OK
  end function succeeded

  subroutine show(t)
    type(tx_tensor), intent(in) :: t
    type(tx_tensor) :: flat
    type(tx_dtype) :: dtype
    integer(int64), allocatable :: integers(:)
    complex(real64), allocatable :: numbers(:)
    if (.not. t%is_set()) then
      print *, "none"
      return
    end if
    dtype = t%dtype()
    write (*, "(*(g0, 1x))", advance="no") "tensor", dtype%code, modulo(int(dtype%bits), 256), &
        "|", t%shape(), "|", t%strides(), "|"
    flat = tx_reshape(tx_detach(t), -1)
    allocate (integers(t%size()), numbers(t%size()))
    if (dtype%code <= TX_UINT8%code .or. dtype == TX_BOOL) then
      flat = tx_to_dtype(flat, TX_INT64)
      call flat%get(integers)
      print "(*(g0, 1x))", integers
    else
      flat = tx_to_dtype(flat, TX_COMPLEX128)
      call flat%get(numbers)
      print "(*(g0, 1x))", numbers
    end if
  end subroutine show

  subroutine show_list(list, amount)
    type(tx_list), intent(in) :: list
    integer, intent(in) :: amount
    type(tx_tensor) :: t
    integer :: k
    print *, "list", list%size()
    do k = 1, list%size()
      t = list%at(k)
      if (amount /= 0) t = shifted(t, amount)
      call show(t)
    end do
  end subroutine show_list

end module replay
