!> The tensor, and its ways to and from plain arrays.
module tensorx_tensors
  use, intrinsic :: iso_c_binding, only: c_associated, c_bool, c_char, c_f_pointer, c_loc, &
      c_null_ptr, c_ptr, c_size_t
  use, intrinsic :: iso_fortran_env, only: int8, int16, int32, int64, real32, real64
  use tensorx_constants, only: TX_BOOL, TX_COMPLEX64, TX_COMPLEX128, TX_DEVICE_CPU, &
      TX_DEVICE_CUDA, TX_DEVICE_CUDA_HOST, TX_DEVICE_CUDA_MANAGED, TX_ERR_CAPACITY, &
      TX_ERR_COPY_NEEDED, TX_ERR_DEVICE, TX_ERR_DTYPE, TX_ERR_INVALID_ARGUMENT, TX_ERR_READ_ONLY, &
      TX_FLOAT32, TX_FLOAT64, TX_INT8, TX_INT16, TX_INT32, TX_INT64, TX_OK, tx_device, tx_dtype
  use tensorx_c, only: c_tx_contiguous, c_tx_copy, c_tx_data_ptr, c_tx_device_of, c_tx_dtype_of, &
      c_tx_is_read_only, c_tx_live_tensor_count, c_tx_permute, c_tx_release, c_tx_strides, &
      c_tx_to_string
  use tensorx_errors, only: decimal, is_true, read_c_string, refuse, report
  use tensorx_ownership, only: borrow, borrowed, c_holder, hold, share
  use tensorx_arrays, only: check_fit, describe, dtype_text, extents_of, fill, same_dtype, &
      tx_array, wrap_array
  implicit none (type, external)
  private
  public :: operator(==), operator(/=), take, tx_adopt, tx_column_major, tx_cuda, &
      tx_live_tensor_count, tx_tensor, tx_wrap

  type, abstract, extends(c_holder) :: tensor_assignment
  contains
    procedure, private :: assign
    generic :: assignment(=) => assign
  end type tensor_assignment

  !> A handle on a tensor. Assignment shares the tensor, and `tx_copy` copies it.
  type, extends(tensor_assignment) :: tx_tensor
  contains
    procedure :: rank => tensor_rank
    procedure :: shape => tensor_shape
    procedure :: strides => tensor_strides
    procedure :: size => tensor_size
    procedure :: dtype => tensor_dtype
    procedure :: device => tensor_device
    procedure :: is_read_only
    procedure :: to_string
    include "generated/tensor_bindings.inc"
  end type tx_tensor

  interface operator(==)
    module procedure same_dtype, same_device
  end interface operator(==)

  interface operator(/=)
    module procedure other_dtype, other_device
  end interface operator(/=)

  include "generated/tensor_generics.inc"

contains

  impure elemental subroutine assign(self, other)
    class(tensor_assignment), intent(inout) :: self
    type(tx_tensor), intent(in) :: other
    call share(self, other)
  end subroutine assign

  !> Makes `t` the owner of `handle`.
  recursive subroutine take(t, handle)
    type(tx_tensor), intent(inout) :: t
    type(c_ptr), intent(in) :: handle
    call hold(t, handle, c_tx_release)
  end subroutine take

  !> Takes over a handle that a function of `tensorx_c` gave.
  recursive function tx_adopt(handle) result(t)
    type(c_ptr), intent(in) :: handle
    type(tx_tensor) :: t
    call take(t, handle)
  end function tx_adopt

  !> The number of the library's handles that have not been released.
  recursive integer function tx_live_tensor_count()
    tx_live_tensor_count = int(c_tx_live_tensor_count())
  end function tx_live_tensor_count

  !> A GPU, by CUDA's index, which counts from 0.
  pure recursive type(tx_device) function tx_cuda(index)
    integer, intent(in) :: index
    tx_cuda = tx_device(TX_DEVICE_CUDA, index)
  end function tx_cuda

  pure recursive logical function same_device(a, b)
    type(tx_device), intent(in) :: a, b
    same_device = a%device_type == b%device_type .and. a%device_id == b%device_id
  end function same_device

  pure recursive logical function other_device(a, b)
    type(tx_device), intent(in) :: a, b
    other_device = .not. same_device(a, b)
  end function other_device

  pure recursive logical function other_dtype(a, b)
    type(tx_dtype), intent(in) :: a, b
    other_dtype = .not. same_dtype(a, b)
  end function other_dtype

  !> The tensor's own shape, for an inquiry called `name`.
  recursive function extents_for(self, name) result(extents)
    class(tx_tensor), intent(in) :: self
    character(*), intent(in) :: name
    integer(int64), pointer :: extents(:)
    integer :: status
    status = TX_OK
    call extents_of(borrowed(self, name // ": the tensor"), extents, status)
    call report(status)
  end function extents_for

  !> In default integers, as the operators take it.
  recursive function tensor_shape(self) result(extents)
    class(tx_tensor), intent(in) :: self
    integer, allocatable :: extents(:)
    integer(int64), pointer :: own(:)
    integer :: status
    own => extents_for(self, "shape")
    if (any(own > huge(0))) then
      call refuse(status, TX_ERR_CAPACITY, "shape: " // trim(decimal(own)) // &
          " does not fit in default integers; use c_tx_shape")
      call report(status)
    end if
    extents = int(own)
  end function tensor_shape

  !> In elements.
  recursive function tensor_strides(self) result(strides)
    class(tx_tensor), intent(in) :: self
    integer(int64), allocatable :: strides(:)
    integer(int64), pointer :: own(:)
    type(c_ptr) :: first
    own => extents_for(self, "strides")
    allocate (strides(size(own)))
    if (size(strides) == 0) return
    call report(int(c_tx_strides(self%handle(), first)))
    call c_f_pointer(first, own, shape(strides))
    strides = own
  end function tensor_strides

  recursive integer function tensor_rank(self)
    class(tx_tensor), intent(in) :: self
    tensor_rank = size(extents_for(self, "rank"))
  end function tensor_rank

  !> The number of elements.
  recursive integer(int64) function tensor_size(self)
    class(tx_tensor), intent(in) :: self
    tensor_size = product(extents_for(self, "size"))
  end function tensor_size

  recursive function tensor_dtype(self) result(dtype)
    class(tx_tensor), intent(in) :: self
    type(tx_dtype) :: dtype
    call report(int(c_tx_dtype_of(borrowed(self, "dtype: the tensor"), dtype)))
  end function tensor_dtype

  recursive function tensor_device(self) result(device)
    class(tx_tensor), intent(in) :: self
    type(tx_device) :: device
    call report(int(c_tx_device_of(borrowed(self, "device: the tensor"), device)))
  end function tensor_device

  recursive logical function is_read_only(self)
    class(tx_tensor), intent(in) :: self
    logical(c_bool) :: flag
    call report(int(c_tx_is_read_only(borrowed(self, "is_read_only: the tensor"), flag)))
    is_read_only = flag
  end function is_read_only

  !> The values, for printing.
  recursive function to_string(self) result(values)
    class(tx_tensor), intent(in) :: self
    character(:), allocatable :: values
    character(kind=c_char), allocatable, target :: room(:)
    integer(c_size_t) :: length
    type(c_ptr) :: handle, first
    handle = borrowed(self, "to_string: the tensor")
    call report(int(c_tx_to_string(handle, c_null_ptr, 0_c_size_t, length)))
    allocate (room(length + 1))
    first = c_loc(room)
    call report(int(c_tx_to_string(handle, first, length + 1, length)))
    call read_c_string(first, values)
  end function to_string

  !> The same values in Fortran's order, for `pointer`. It copies only if it must.
  recursive function tx_column_major(t, stat, errmsg) result(ordered)
    type(tx_tensor), intent(in) :: t
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tx_tensor) :: ordered
    integer(int64), pointer :: extents(:)
    integer(int64), allocatable, target :: dims(:)
    type(c_ptr) :: handles(0:3)
    integer(c_size_t) :: n, k
    integer :: status
    status = TX_OK
    handles = c_null_ptr
    call borrow(t, "tx_column_major: t", handles(0), status)
    call extents_of(handles(0), extents, status)
    n = size(extents)
    ! One more than the rank, since an empty array has no address.
    allocate (dims, source=[(n - 1 - k, k=0, n)])
    if (status == TX_OK) status = c_tx_permute(handles(0), c_loc(dims), n, handles(1))
    if (status == TX_OK) status = c_tx_contiguous(handles(1), handles(2))
    if (status == TX_OK) status = c_tx_permute(handles(2), c_loc(dims), n, handles(3))
    call c_tx_release(handles(1))
    call c_tx_release(handles(2))
    call take(ordered, handles(3))
    call report(status, stat, errmsg)
  end function tx_column_major

  recursive subroutine wrap(t, array, reverse_axes, read_only, stat, errmsg)
    type(tx_tensor), intent(inout) :: t
    type(tx_array), intent(in) :: array
    logical, intent(in), optional :: reverse_axes, read_only
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: handle
    integer :: status
    status = TX_OK
    call wrap_array(array, "tx_wrap: x", is_true(reverse_axes), is_true(read_only), handle, status)
    call take(t, handle)
    call report(status, stat, errmsg)
  end subroutine wrap

  recursive subroutine copy_in(t, array, reverse_axes, stat, errmsg)
    type(tx_tensor), intent(inout) :: t
    type(tx_array), intent(in) :: array
    logical, intent(in), optional :: reverse_axes
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: lent, copy
    integer :: status
    status = TX_OK
    call wrap_array(array, "tx_tensor: x", is_true(reverse_axes), .true., lent, status)
    if (status == TX_OK) status = c_tx_copy(lent, copy)
    if (status == TX_OK) call take(t, copy)
    call c_tx_release(lent)
    call report(status, stat, errmsg)
  end subroutine copy_in

  recursive subroutine copy_out(self, array, reverse_axes, stat, errmsg)
    class(tx_tensor), intent(in) :: self
    type(tx_array), intent(in) :: array
    logical, intent(in), optional :: reverse_axes
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: handle
    integer :: status
    status = TX_OK
    call borrow(self, "get: the tensor", handle, status)
    call check_fit(array, "get: the array", is_true(reverse_axes), handle, status)
    call fill(array, is_true(reverse_axes), handle, status)
    call report(status, stat, errmsg)
  end subroutine copy_out

  !> The target and the shape for a pointer of this dtype. `first` is NULL after a failure.
  recursive subroutine locate(self, dtype, first, extents, reverse_axes, read_only, stat, errmsg)
    class(tx_tensor), intent(in) :: self
    type(tx_dtype), intent(in) :: dtype
    type(c_ptr), intent(out) :: first
    integer(int64), intent(out) :: extents(:)
    logical, intent(in), optional :: reverse_axes, read_only
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    complex(real64), target, save :: nothing
    integer(int64), pointer :: own(:)
    integer(int64), allocatable :: strides(:)
    type(c_ptr) :: handle
    integer :: status, n, k
    status = TX_OK
    n = size(extents)
    call borrow(self, "pointer: the tensor", handle, status)
    if (status == TX_OK) call check_target(self, dtype, n, is_true(read_only), status)
    if (status == TX_OK) status = c_tx_data_ptr(handle, first)
    if (status == TX_OK) then
      own => extents_for(self, "pointer")
      extents = own
      strides = self%strides()
      if (is_true(reverse_axes)) extents = extents(n:1:-1)
      if (is_true(reverse_axes)) strides = strides(n:1:-1)
      if (any(extents == 0)) then
        first = c_loc(nothing)
      else if (any([(extents(k) > 1 .and. strides(k) /= product(extents(:k - 1)), k=1, n)])) then
        call refuse(status, TX_ERR_COPY_NEEDED, "pointer: the shape " // trim(decimal(extents)) // &
            " with the strides " // trim(decimal(strides)) // " is not in Fortran's order; " // &
            "use tx_column_major or get, or reverse_axes for a row-major tensor")
      end if
    end if
    if (status /= TX_OK) first = c_null_ptr
    call report(status, stat, errmsg)
  end subroutine locate

  recursive subroutine check_target(self, dtype, dims, read_only, status)
    class(tx_tensor), intent(in) :: self
    type(tx_dtype), intent(in) :: dtype
    integer, intent(in) :: dims
    logical, intent(in) :: read_only
    integer, intent(inout) :: status
    integer, parameter :: ON_HOST(*) = [TX_DEVICE_CPU, TX_DEVICE_CUDA_HOST, TX_DEVICE_CUDA_MANAGED]
    type(tx_device) :: device
    device = self%device()
    if (self%dtype() /= dtype) then
      call refuse(status, TX_ERR_DTYPE, "pointer: the pointer is " // trim(dtype_text(dtype)) // &
          ", but the tensor is " // trim(dtype_text(self%dtype())))
    else if (self%rank() /= dims) then
      call refuse(status, TX_ERR_INVALID_ARGUMENT, "pointer: the pointer has rank " // &
          trim(decimal(dims)) // ", but the tensor has rank " // trim(decimal(self%rank())))
    else if (all(device%device_type /= ON_HOST)) then
      call refuse(status, TX_ERR_DEVICE, "pointer: the tensor is not in host memory; use get")
    else if (.not. read_only) then
      if (self%is_read_only()) call refuse(status, TX_ERR_READ_ONLY, &
          "pointer: the tensor is read-only; pass read_only=.true. and do not write, or copy it")
    end if
  end subroutine check_target

  include "generated/tensor_kinds.inc"

end module tensorx_tensors
