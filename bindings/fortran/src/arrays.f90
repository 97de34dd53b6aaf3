!> Plain arrays of any kind, rank and strides, on their way to and from C handles.
module tensorx_arrays
  use, intrinsic :: iso_c_binding, only: c_bool, c_char, c_f_pointer, c_f_procpointer, c_funloc, &
      c_intptr_t, c_loc, c_null_char, c_null_funptr, c_null_ptr, c_ptr, c_size_t
  use, intrinsic :: iso_fortran_env, only: int8, int16, int32, int64, real32, real64
  use tensorx_constants, only: TX_BOOL, TX_COMPLEX64, TX_COMPLEX128, TX_CPU, TX_ERR_DTYPE, &
      TX_ERR_INVALID_ARGUMENT, TX_ERR_OUT_OF_MEMORY, TX_FLOAT32, TX_FLOAT64, TX_INT8, TX_INT16, &
      TX_INT32, TX_INT64, TX_OK, tx_device, tx_dtype
  use tensorx_c, only: c_tx_copy_to_data, c_tx_data_ptr, c_tx_device_of, c_tx_dtype_name, &
      c_tx_dtype_of, c_tx_ndim, c_tx_release, c_tx_shape, c_tx_strides, c_tx_to_dtype, c_tx_wrap
  use tensorx_libc, only: memmove
  use tensorx_copying, only: IS_GFORTRAN
  use tensorx_errors, only: decimal, refuse
  implicit none (type, external)
  private
  public :: check_fit, describe, dtype_text, extents_of, fill, fill_apart, is_same_array, &
      place_of, same_dtype, tx_array, wrap_array

  integer, parameter :: MAX_RANK = 15
  !> Values of `tx_array`'s `state`.
  integer, parameter :: USABLE = 0, UNSET = 1, ASSUMED_SIZE = 2, COMPONENT = 3

  !> Where an array is. It owns nothing, so it is safe in an array constructor.
  type :: tx_array
    private
    integer :: state = UNSET
    integer :: rank
    !> The dtype that its tensor gets, and the dtype of its memory. They differ for a default
    !> logical.
    type(tx_dtype) :: dtype, stored
    integer :: width
    type(c_ptr) :: first
    !> The address that a handle on the array would share, or 0 if there is none.
    integer(int64) :: place = 0
    !> Strides are in elements.
    integer(int64) :: extents(MAX_RANK), strides(MAX_RANK)
  end type tx_array

  include "generated/array_generics.inc"

contains

  !> Completes `array`, which has its extents. `corners` are the addresses of its first element and
  !> of the next along each dimension, and are not read if it is empty.
  pure recursive subroutine measure(array, dtype, width, corners)
    type(tx_array), intent(inout) :: array
    type(tx_dtype), value :: dtype
    integer, value :: width
    type(c_ptr), intent(in) :: corners(0:MAX_RANK)
    integer(int64) :: bytes, all_bytes
    integer :: k
    array%state = USABLE
    array%dtype = dtype
    array%stored = dtype
    array%width = width
    array%place = 0
    if (width > 1 .and. dtype%code == TX_BOOL%code) then
      array%stored = tx_dtype(TX_INT8%code, int(8 * width, int8), 1)
    end if
    do k = 1, array%rank
      if (array%extents(k) > 0) cycle
      if (any(array%extents(:array%rank) < 0)) array%state = ASSUMED_SIZE
      array%first = c_null_ptr
      array%strides = 1
      return
    end do
    array%first = corners(0)
    all_bytes = 0
    do k = 1, array%rank
      bytes = address(corners(k)) - address(corners(0))
      all_bytes = ior(all_bytes, bytes)
      array%strides(k) = merge(1_int64, shifta(bytes, trailz(width)), array%extents(k) == 1)
    end do
    if (iand(all_bytes, width - 1_int64) /= 0) then
      array%state = COMPONENT
    else if (array%stored%code == dtype%code) then
      array%place = address(corners(0))
    end if
  end subroutine measure

  pure recursive integer(c_intptr_t) function address(place)
    type(c_ptr), intent(in) :: place
    address = transfer(place, address)
  end function address

  pure recursive integer(int64) function place_of(array)
    type(tx_array), intent(in) :: array
    place_of = array%place
  end function place_of

  !> For two arrays that have a place.
  pure recursive logical function is_same_array(a, b)
    type(tx_array), intent(in) :: a, b
    integer :: k
    is_same_array = .false.
    if (a%place /= b%place .or. a%rank /= b%rank) return
    do k = 1, a%rank
      if (a%extents(k) /= b%extents(k) .or. a%strides(k) /= b%strides(k)) return
    end do
    is_same_array = same_dtype(a%dtype, b%dtype)
  end function is_same_array

  !> Detects an array of components, such as `particles%y`, for which gfortran gives a pointer
  !> argument the address of the wrong component. Only the array's descriptor shows this, so the
  !> descriptor is read by calling a procedure through a different interface.
  recursive subroutine check_span(x, array)
    type(*), intent(in), target :: x(..)
    type(tx_array), intent(inout) :: array
    procedure(check_span), pointer :: inspect
    if (.not. IS_GFORTRAN .or. rank(x) == 0) return
    call c_f_procpointer(c_funloc(inspect_descriptor), inspect)
    call inspect(x, array)
  end subroutine check_span

  !> The fifth word is the size of the objects that hold the elements.
  recursive subroutine inspect_descriptor(words, array)
    integer(c_intptr_t), intent(in) :: words(5)
    type(tx_array), intent(inout) :: array
    if (words(5) <= array%width) return
    array%state = COMPONENT
    array%place = 0
  end subroutine inspect_descriptor

  recursive subroutine check_usable(array, name, status)
    type(tx_array), intent(in) :: array
    character(*), intent(in) :: name
    integer, intent(inout) :: status
    if (status /= TX_OK) return
    select case (array%state)
    case (USABLE)
    case (ASSUMED_SIZE)
      ! gfortran describes the two alike.
      call refuse(status, TX_ERR_INVALID_ARGUMENT, name // " has an assumed size, or is an " // &
          "empty constructor; pass a section that states its last extent")
    case (COMPONENT)
      call refuse(status, TX_ERR_INVALID_ARGUMENT, name // &
          " is one component of an array of structures; copy it to an array of its own")
    case default
      call refuse(status, TX_ERR_INVALID_ARGUMENT, name // " is not allocated or associated")
    end select
  end subroutine check_usable

  !> `values`, or their reverse.
  pure recursive subroutine put_in_order(values, reverse, ordered)
    integer(int64), intent(in) :: values(:)
    logical, intent(in) :: reverse
    integer(int64), intent(inout) :: ordered(MAX_RANK)
    integer :: k
    do k = 1, size(values)
      ordered(k) = values(merge(size(values) + 1 - k, k, reverse))
    end do
  end subroutine put_in_order

  !> A new handle on the array's memory, or on a copy of default logicals. Like the procedures
  !> below, it does nothing if `status` is a failure already.
  recursive subroutine wrap_array(array, name, reverse, read_only, handle, status)
    type(tx_array), intent(in) :: array
    character(*), intent(in) :: name
    logical, intent(in) :: reverse, read_only
    type(c_ptr), intent(out) :: handle
    integer, intent(inout) :: status
    integer(int64), target :: extents(MAX_RANK), strides(MAX_RANK)
    type(c_ptr) :: integers
    handle = c_null_ptr
    call check_usable(array, name, status)
    if (status /= TX_OK) return
    call put_in_order(array%extents(:array%rank), reverse, extents)
    call put_in_order(array%strides(:array%rank), reverse, strides)
    status = c_tx_wrap(array%first, c_loc(extents), c_loc(strides), int(array%rank, c_size_t), &
        array%stored, TX_CPU, logical(read_only, c_bool), c_null_funptr, c_null_ptr, handle)
    if (status /= TX_OK .or. same_dtype(array%dtype, array%stored)) return
    integers = handle
    status = c_tx_to_dtype(integers, array%dtype, handle)
    call c_tx_release(integers)
  end subroutine wrap_array

  !> The shape of the tensor, which lives as long as its handle.
  recursive subroutine extents_of(handle, extents, status)
    type(c_ptr), intent(in) :: handle
    integer(int64), intent(out), pointer :: extents(:)
    integer, intent(inout) :: status
    integer(int64), target, save :: none(1)
    integer(c_size_t) :: dims
    type(c_ptr) :: first
    extents => none(:0)
    if (status == TX_OK) status = c_tx_ndim(handle, dims)
    if (status == TX_OK) status = c_tx_shape(handle, first)
    if (status /= TX_OK) return
    if (dims > 0) call c_f_pointer(first, extents, [dims])
  end subroutine extents_of

  !> Fails unless the array has the kind and the shape of the tensor. `name` is the array's.
  recursive subroutine check_fit(array, name, reverse, handle, status)
    type(tx_array), intent(in) :: array
    character(*), intent(in) :: name
    logical, intent(in) :: reverse
    type(c_ptr), intent(in) :: handle
    integer, intent(inout) :: status
    integer(c_size_t) :: dims
    type(tx_dtype) :: dtype
    type(c_ptr) :: extents
    if (array%state /= USABLE) call check_usable(array, name, status)
    if (status == TX_OK) status = c_tx_dtype_of(handle, dtype)
    if (status == TX_OK) status = c_tx_ndim(handle, dims)
    if (status == TX_OK) status = c_tx_shape(handle, extents)
    if (status /= TX_OK) return
    if (.not. same_dtype(dtype, array%dtype)) then
      call refuse(status, TX_ERR_DTYPE, name // " is " // trim(dtype_text(array%dtype)) // &
          ", but the tensor for it is " // trim(dtype_text(dtype)))
    else if (.not. has_shape(array, extents, dims, reverse)) then
      call refuse_shape(array, name, reverse, handle, has_shape(array, extents, dims, &
          .not. reverse), status)
    end if
  end subroutine check_fit

  !> Whether the array has the `dims` extents at `first`, or their reverse.
  recursive logical function has_shape(array, first, dims, reverse)
    type(tx_array), intent(in) :: array
    type(c_ptr), value :: first
    integer(c_size_t), value :: dims
    logical, value :: reverse
    integer(int64), pointer, contiguous :: extents(:)
    integer(c_size_t) :: k
    has_shape = dims == array%rank
    if (.not. has_shape .or. dims == 0) return
    call c_f_pointer(first, extents, [dims])
    do k = 1, dims
      if (array%extents(k) /= extents(merge(dims + 1 - k, k, reverse))) has_shape = .false.
    end do
  end function has_shape

  recursive subroutine refuse_shape(array, name, reverse, handle, fits_other_way, status)
    type(tx_array), intent(in) :: array
    character(*), intent(in) :: name
    logical, intent(in) :: reverse, fits_other_way
    type(c_ptr), intent(in) :: handle
    integer, intent(inout) :: status
    integer(int64), pointer :: extents(:)
    character(:), allocatable :: note
    call extents_of(handle, extents, status)
    note = ""
    if (reverse) extents => extents(size(extents):1:-1)
    if (reverse) note = " with its axes reversed"
    if (fits_other_way) then
      note = note // "; it would fit with reverse_axes=" // &
          trim(merge(".false.", ".true. ", reverse))
    end if
    call refuse(status, TX_ERR_INVALID_ARGUMENT, name // " has the shape " // &
        trim(decimal(array%extents(:array%rank))) // ", but the tensor for it has " // &
        trim(decimal(extents)) // note)
  end subroutine refuse_shape

  !> Copies the tensor into an array that has passed `check_fit`.
  recursive subroutine fill(array, reverse, handle, status)
    type(tx_array), intent(in) :: array
    logical, intent(in) :: reverse
    type(c_ptr), intent(in) :: handle
    integer, intent(inout) :: status
    integer(int64) :: extents(MAX_RANK), strides(MAX_RANK), steps(MAX_RANK), count
    complex(real64), target :: small(256)
    complex(real64), allocatable, target :: large(:)
    type(c_ptr) :: rows
    integer :: k, n, failed
    if (status /= TX_OK) return
    n = array%rank
    call put_in_order(array%extents(:n), reverse, extents)
    call put_in_order(array%strides(:n), reverse, strides)
    count = 1
    do k = n, 1, -1
      steps(k) = count
      count = count * extents(k)
    end do
    if (count == 0) return
    if (all(strides(:n) == steps(:n) .or. extents(:n) == 1)) then
      status = c_tx_copy_to_data(handle, array%stored, array%first, int(count, c_size_t))
      return
    end if
    rows = c_loc(small)
    if (count * array%width > 16 * size(small)) then
      allocate (large(count * array%width / 16 + 1), stat=failed)
      if (failed /= 0) then
        call refuse(status, TX_ERR_OUT_OF_MEMORY, "there is no memory to reorder a result in")
        return
      end if
      rows = c_loc(large)
    end if
    status = c_tx_copy_to_data(handle, array%stored, rows, int(count, c_size_t))
    call put_in_order(steps(:n), reverse, strides)
    if (status == TX_OK) call scatter(array, n, address(array%first), address(rows), strides)
  end subroutine fill

  !> As `fill`, but faster, for a tensor that shares no memory with the array.
  recursive subroutine fill_apart(array, reverse, handle, status)
    type(tx_array), intent(in) :: array
    logical, intent(in) :: reverse
    type(c_ptr), intent(in) :: handle
    integer, intent(inout) :: status
    integer(int64), pointer, contiguous :: strides(:)
    integer(int64) :: steps(MAX_RANK), count
    type(c_ptr) :: first, place
    type(tx_device) :: device
    logical :: is_plain, is_dense
    integer :: k
    if (status /= TX_OK) return
    is_plain = array%place /= 0 .and. array%rank > 0
    if (is_plain) is_plain = c_tx_device_of(handle, device) == TX_OK
    if (is_plain) is_plain = device%device_type == TX_CPU%device_type
    if (is_plain) is_plain = c_tx_data_ptr(handle, first) == TX_OK
    if (is_plain) is_plain = c_tx_strides(handle, place) == TX_OK
    if (.not. is_plain) then
      call fill(array, reverse, handle, status)
      return
    end if
    call c_f_pointer(place, strides, [array%rank])
    count = 1
    is_dense = .true.
    do k = 1, array%rank
      steps(k) = strides(merge(array%rank + 1 - k, k, reverse))
      if (array%extents(k) == 1) cycle
      is_dense = is_dense .and. steps(k) == count .and. array%strides(k) == count
      count = count * array%extents(k)
    end do
    if (is_dense) then
      place = memmove(array%first, first, int(count * array%width, c_size_t))
    else
      call scatter(array, array%rank, address(array%first), address(first), steps)
    end if
  end subroutine fill_apart

  !> Fills the array's first `dims` dimensions at `to`, from the elements `steps` apart at `from`.
  recursive subroutine scatter(array, dims, to, from, steps)
    type(tx_array), intent(in) :: array
    integer, value :: dims
    integer(c_intptr_t), value :: to, from
    integer(int64), intent(in) :: steps(MAX_RANK)
    integer(int64) :: i, j, length, lines, stride, step
    integer :: width
    width = array%width
    length = array%extents(1)
    stride = array%strides(1) * width
    step = steps(1) * width
    lines = 1
    if (dims > 1) lines = array%extents(dims)
    do j = 1, lines
      if (dims > 2) then
        call scatter(array, dims - 1, to, from, steps)
      else if (width == 4) then
        ! With a constant width, a move is one instruction.
        do i = 0, length - 1
          call move(to + i * stride, from + i * step, 4)
        end do
      else if (width == 8) then
        do i = 0, length - 1
          call move(to + i * stride, from + i * step, 8)
        end do
      else
        do i = 0, length - 1
          call move(to + i * stride, from + i * step, width)
        end do
      end if
      to = to + array%strides(dims) * width
      from = from + steps(dims) * width
    end do
  end subroutine scatter

  !> Characters may alias any type.
  recursive subroutine move(to, from, width)
    integer(c_intptr_t), value :: to, from
    integer, value :: width
    character(16), pointer :: destination, source
    call c_f_pointer(transfer(to, c_null_ptr), destination)
    call c_f_pointer(transfer(from, c_null_ptr), source)
    destination(:width) = source(:width)
  end subroutine move

  pure recursive logical function same_dtype(a, b)
    type(tx_dtype), intent(in) :: a, b
    same_dtype = transfer(a, 0_int32) == transfer(b, 0_int32)
  end function same_dtype

  !> PyTorch's name for it.
  recursive function dtype_text(dtype) result(text)
    type(tx_dtype), intent(in) :: dtype
    character(64) :: text
    character(64, c_char), target :: room
    integer(c_size_t) :: length
    text = "of an unknown dtype"
    if (c_tx_dtype_name(dtype, c_loc(room), len(room, c_size_t), length) == TX_OK) then
      text = room(:index(room, c_null_char) - 1)
    end if
  end function dtype_text

  include "generated/array_kinds.inc"

end module tensorx_arrays
