!> Any operator by its name, with the arguments of its schema. Dims count from 0 here, and a
!> dtype or a device is a string.
module tensorx_call
  use, intrinsic :: iso_c_binding, only: c_char, c_f_pointer, c_loc, c_null_char, c_null_ptr, &
      c_ptr, c_size_t
  use, intrinsic :: iso_fortran_env, only: int64
  use tensorx_constants, only: TX_BOOL, TX_COMPLEX128, TX_CPU, TX_ERR_DTYPE, &
      TX_ERR_INVALID_ARGUMENT, TX_FLOAT64, TX_INT64, TX_KIND_BOOL, TX_KIND_COMPLEX, &
      TX_KIND_DEFAULT, TX_KIND_FLOAT, TX_KIND_INT, TX_KIND_INTS, TX_KIND_LIST, TX_KIND_NONE, &
      TX_KIND_STRING, TX_KIND_TENSOR, TX_OK, tx_dtype
  use tensorx_c, only: c_tx_call, c_tx_from_data, c_tx_value_default, &
      c_tx_value_generator, c_tx_value_ints, c_tx_value_list, c_tx_value_none, &
      c_tx_value_release, c_tx_value_scalar, c_tx_value_tensor, tx_scalar, tx_value
  use tensorx_errors, only: decimal, refuse, report
  use tensorx_ownership, only: borrow
  use tensorx_numbers, only: to_scalar
  use tensorx_tensors, only: tx_tensor
  use tensorx_lists, only: borrow_list, release_all, retained, take_list, tx_list
  use tensorx_random, only: tx_generator
  implicit none (type, external)
  private
  public :: TX_DEFAULT, TX_NONE, tx_argument, tx_call, tx_call_list, tx_ints, tx_keyword

  integer, parameter :: MAX_ARGUMENTS = 12, MAX_RESULTS = 32, KEYWORD = -1

  !> An argument that Fortran has no scalar for.
  type :: tx_argument
    private
    integer :: kind = TX_KIND_NONE
    integer(int64), allocatable :: ints(:)
    character(:), allocatable :: name
  end type tx_argument

  type(tx_argument), protected :: TX_NONE
  type(tx_argument), protected :: TX_DEFAULT = tx_argument(kind=TX_KIND_DEFAULT)

  !> What one value points to.
  type :: storage
    character(:, c_char), allocatable :: keyword, text
    integer(int64), allocatable :: ints(:)
    type(tx_value), allocatable :: items(:)
  end type storage

  type :: arguments
    integer :: status = TX_OK
    integer :: count = 0
    type(tx_value) :: values(MAX_ARGUMENTS)
    type(storage) :: kept(MAX_ARGUMENTS)
  end type arguments

contains

  !> A list of integers.
  pure recursive function tx_ints(numbers) result(argument)
    integer, intent(in) :: numbers(:)
    type(tx_argument) :: argument
    argument%kind = TX_KIND_INTS
    allocate (argument%ints, source=int(numbers, int64))
  end function tx_ints

  !> Names the argument that follows it.
  pure recursive function tx_keyword(name) result(argument)
    character(*), intent(in) :: name
    type(tx_argument) :: argument
    argument%kind = KEYWORD
    argument%name = trim(name)
  end function tx_keyword

  !> For an operator with one result.
  recursive function tx_call(name, a1, a2, a3, a4, a5, a6, a7, a8, a9, a10, a11, a12, stat, &
      errmsg) result(t)
    character(*), intent(in) :: name
    class(*), intent(in), optional :: a1, a2, a3, a4, a5, a6, a7, a8, a9, a10, a11, a12
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tx_tensor) :: t
    type(tx_list) :: results
    integer :: status, count
    results = tx_call_list(name, a1, a2, a3, a4, a5, a6, a7, a8, a9, a10, a11, a12, status)
    count = results%size()
    if (count == 1) then
      t = results%at(1)
    else if (status == TX_OK) then
      call refuse(status, TX_ERR_INVALID_ARGUMENT, "tx_call: " // trim(name) // " gave " // &
          trim(decimal(count)) // " results; use tx_call_list")
    end if
    call report(status, stat, errmsg)
  end function tx_call

  !> Every result, with those of a list in its place. A number comes as a tensor of rank 0.
  recursive function tx_call_list(name, a1, a2, a3, a4, a5, a6, a7, a8, a9, a10, a11, a12, stat, &
      errmsg) result(list)
    character(*), intent(in) :: name
    class(*), intent(in), optional :: a1, a2, a3, a4, a5, a6, a7, a8, a9, a10, a11, a12
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tx_list) :: list
    type(arguments), target :: args
    type(tx_value), target :: results(MAX_RESULTS)
    type(c_ptr), allocatable :: handles(:)
    integer(c_size_t) :: count, k
    call add(args, a1)
    call add(args, a2)
    call add(args, a3)
    call add(args, a4)
    call add(args, a5)
    call add(args, a6)
    call add(args, a7)
    call add(args, a8)
    call add(args, a9)
    call add(args, a10)
    call add(args, a11)
    call add(args, a12)
    if (args%status == TX_OK .and. args%count < MAX_ARGUMENTS) then
      if (allocated(args%kept(args%count + 1)%keyword)) then
        call refuse(args%status, TX_ERR_INVALID_ARGUMENT, "tx_call: no value follows a keyword")
      end if
    end if
    if (args%status == TX_OK) args%status = c_tx_call(trim(name) // c_null_char, &
        c_loc(args%values), int(args%count, c_size_t), c_loc(results), &
        size(results, kind=c_size_t), count)
    if (args%status == TX_OK) then
      allocate (handles(0))
      do k = 1, count
        call collect(results(k), handles, args%status)
        call c_tx_value_release(c_loc(results(k)))
      end do
      if (args%status == TX_OK) call take_list(list, handles)
      if (args%status /= TX_OK) call release_all(handles)
    end if
    call report(args%status, stat, errmsg)
  end function tx_call_list

  recursive subroutine add(args, given)
    type(arguments), intent(inout), target :: args
    class(*), intent(in), optional :: given
    type(storage), pointer :: kept
    type(tx_value) :: value
    type(tx_scalar) :: scalar
    type(c_ptr) :: handle
    type(c_ptr), pointer :: handles(:)
    integer :: k
    if (.not. present(given)) return
    kept => args%kept(args%count + 1)
    value = c_tx_value_none()
    select type (given)
    class is (tx_tensor)
      call borrow(given, "tx_call: a tensor", handle, args%status)
      value = c_tx_value_tensor(handle)
    class is (tx_generator)
      call borrow(given, "tx_call: a generator", handle, args%status)
      value = c_tx_value_generator(handle)
    class is (tx_list)
      call borrow_list(given, "tx_call: a list", args%status, handles=handles)
      kept%items = [(c_tx_value_tensor(handles(k)), k=1, size(handles)), value]
      value = c_tx_value_list(c_loc(kept%items), size(handles, kind=c_size_t))
    type is (character(*))
      kept%text = trim(given) // c_null_char
      value%kind = TX_KIND_STRING
      value%pointer = c_loc(kept%text)
    type is (tx_argument)
      if (given%kind == KEYWORD) then
        kept%keyword = given%name // c_null_char
        return
      else if (given%kind == TX_KIND_INTS) then
        kept%ints = [given%ints, 0_int64]
        value = c_tx_value_ints(c_loc(kept%ints), size(given%ints, kind=c_size_t))
      else if (given%kind == TX_KIND_DEFAULT) then
        value = c_tx_value_default()
      end if
    class default
      call to_scalar(given, "tx_call: an argument that is no tensor, list or string", scalar, &
          args%status)
      value = c_tx_value_scalar(scalar)
    end select
    if (allocated(kept%keyword)) value%keyword = c_loc(kept%keyword)
    args%count = args%count + 1
    args%values(args%count) = value
  end subroutine add

  !> Appends a new handle for each tensor or number in `value`, and NULL for none.
  recursive subroutine collect(value, handles, status)
    type(tx_value), intent(in) :: value
    type(c_ptr), allocatable, intent(inout) :: handles(:)
    integer, intent(inout) :: status
    type(tx_value), pointer :: items(:)
    type(tx_value), target :: number
    type(c_ptr) :: handle
    integer(c_size_t) :: k
    if (status /= TX_OK) return
    handle = c_null_ptr
    number = value
    select case (value%kind)
    case (TX_KIND_NONE)
    case (TX_KIND_TENSOR)
      handle = retained(value%tensor)
    case (TX_KIND_LIST)
      if (value%count > 0) call c_f_pointer(value%pointer, items, [value%count])
      do k = 1, value%count
        call collect(items(k), handles, status)
      end do
      return
    case (TX_KIND_BOOL)
      ! Its first byte, on the little-endian machines that tensorx runs on.
      call box(c_loc(number%integer), TX_BOOL)
    case (TX_KIND_INT)
      call box(c_loc(number%integer), TX_INT64)
    case (TX_KIND_FLOAT)
      call box(c_loc(number%real), TX_FLOAT64)
    case (TX_KIND_COMPLEX)
      call box(c_loc(number%real), TX_COMPLEX128)
    case default
      call refuse(status, TX_ERR_DTYPE, "tx_call: a result is no tensor or number; use c_tx_call")
    end select
    handles = [handles, handle]
  contains
    recursive subroutine box(place, dtype)
      type(c_ptr), intent(in) :: place
      type(tx_dtype), intent(in) :: dtype
      status = c_tx_from_data(place, 1_c_size_t, c_null_ptr, 0_c_size_t, dtype, TX_CPU, handle)
    end subroutine box
  end subroutine collect

end module tensorx_call
