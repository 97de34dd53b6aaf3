!> One call of a typed operator. Each `pass_` converts an argument into the next slot, each `give_`
!> converts the next result, and `finish` frees what they made. A `default` is as C takes it.
!> After a failure they do no more, and C is not called.
module tensorx_frames
  use, intrinsic :: iso_c_binding, only: c_associated, c_bool, c_loc, c_null_ptr, c_ptr, c_size_t
  use, intrinsic :: iso_fortran_env, only: int64, real64
  use tensorx_constants, only: TX_ERR_DTYPE, TX_ERR_INDEX, TX_ERR_INVALID_ARGUMENT, TX_INT64, &
      TX_KIND_COMPLEX, TX_KIND_FLOAT, TX_KIND_UINT, TX_OK, TX_UINT8, tx_device, tx_dtype
  use tensorx_c, only: c_tx_add_scalar, c_tx_dtype_of, c_tx_int, c_tx_last_error, c_tx_release, &
      c_tx_take_list, c_tx_to_dtype, tx_scalar
  use tensorx_errors, only: read_c_string, refuse, report
  use tensorx_ownership, only: borrow, holder
  use tensorx_numbers, only: to_integer, to_real, to_scalar
  use tensorx_tensors, only: take, tx_tensor
  use tensorx_lists, only: borrow_list, release_all, retained, take_list, tx_list
  use tensorx_random, only: tx_generator
  implicit none (type, external)
  private
  public :: NO_INTEGERS, TEXT_ROOM_BYTES, begin, finish, frame, text_room
  public :: pass_bool, pass_device, pass_dim, pass_dims, pass_dtype, pass_end, pass_float, &
      pass_floats, pass_generator, pass_index_list, pass_indices, pass_int, pass_ints, pass_label, &
      pass_list, pass_scalar, pass_seed, pass_tensor
  public :: give_bool, give_float, give_index_list, give_indices, give_int, give_list, &
      give_scalar, give_tensor, give_text

  integer(c_size_t), parameter :: TEXT_ROOM_BYTES = 65536
  !> For an empty default. gfortran takes an empty constructor for an absent argument.
  integer, protected :: NO_INTEGERS(0)

  type :: slot
    !> A handle, a list, or the address of the field with the value. NULL if it is absent.
    type(c_ptr) :: at
    integer(c_size_t) :: count
    integer(int64) :: whole
    real(real64) :: float
    logical(c_bool) :: flag
    type(tx_scalar) :: scalar
    type(tx_dtype) :: dtype
    type(tx_device) :: device
    !> What `finish` frees.
    integer(int64), pointer, contiguous :: words(:)
    type(c_ptr), pointer, contiguous :: made(:)
  end type slot

  !> It has no default value and no allocatable part, which keeps each operator's code small.
  type :: frame
    character(63) :: operator
    integer :: status, passed, given
    logical :: was_called
    type(slot) :: slots(12), result
    type(c_ptr) :: tensors(4)
  end type frame

contains

  recursive subroutine begin(f, operator)
    type(frame), intent(out) :: f
    character(*), intent(in) :: operator
    f%operator = operator
    f%status = TX_OK
    f%passed = 0
    f%given = 0
    f%was_called = .true.
    f%tensors = c_null_ptr
  end subroutine begin

  recursive subroutine finish(f, stat, errmsg)
    type(frame), intent(inout) :: f
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: message
    integer :: k
    do k = 1, f%passed
      if (associated(f%slots(k)%words)) deallocate (f%slots(k)%words)
      if (.not. associated(f%slots(k)%made)) cycle
      call release_all(f%slots(k)%made)
      deallocate (f%slots(k)%made)
    end do
    if (.not. f%was_called) then
      call read_c_string(c_tx_last_error(), message)
      call refuse(k, f%status, trim(f%operator) // ": " // message)
    end if
    call report(f%status, stat, errmsg)
  end subroutine finish

  !> The next slot, as for an argument that is absent.
  recursive function next(f) result(s)
    type(frame), intent(inout), target :: f
    type(slot), pointer :: s
    f%passed = f%passed + 1
    s => f%slots(f%passed)
    s%at = c_null_ptr
    s%count = 0
    nullify (s%words, s%made)
  end function next

  !> Ends a `pass_` that can fail. If it has failed, `finish` adds the operator's name to the
  !> message.
  recursive subroutine passed(f)
    type(frame), intent(inout) :: f
    f%was_called = f%status == TX_OK
  end subroutine passed

  recursive subroutine pass_handle(f, name, owner)
    type(frame), intent(inout), target :: f
    character(*), intent(in) :: name
    class(holder), intent(in), optional :: owner
    type(slot), pointer :: s
    s => next(f)
    if (present(owner)) call borrow(owner, name, s%at, f%status)
    call passed(f)
  end subroutine pass_handle

  recursive subroutine pass_tensor(f, name, t)
    type(frame), intent(inout), target :: f
    character(*), intent(in) :: name
    type(tx_tensor), intent(in), optional :: t
    if (present(t)) then
      call pass_handle(f, name, t)
    else
      call pass_handle(f, name)
    end if
  end subroutine pass_tensor

  recursive subroutine pass_generator(f, name, generator)
    type(frame), intent(inout), target :: f
    character(*), intent(in) :: name
    type(tx_generator), intent(in), optional :: generator
    if (present(generator)) then
      call pass_handle(f, name, generator)
    else
      call pass_handle(f, name)
    end if
  end subroutine pass_generator

  recursive subroutine pass_indices(f, name, t)
    type(frame), intent(inout), target :: f
    character(*), intent(in) :: name
    type(tx_tensor), intent(in), optional :: t
    call pass_tensor(f, name, t)
    associate (s => f%slots(f%passed))
      allocate (s%made(1))
      call shift(s%at, -1, s%made(1), f%status)
      s%at = s%made(1)
    end associate
  end subroutine pass_indices

  recursive subroutine pass_list(f, name, list)
    type(frame), intent(inout), target :: f
    character(*), intent(in) :: name
    type(tx_list), intent(in), optional :: list
    type(slot), pointer :: s
    s => next(f)
    if (present(list)) call borrow_list(list, name, f%status, s%at, s%count)
    call passed(f)
  end subroutine pass_list

  recursive subroutine pass_index_list(f, name, list)
    type(frame), intent(inout), target :: f
    character(*), intent(in) :: name
    type(tx_list), intent(in) :: list
    type(slot), pointer :: s
    type(c_ptr), pointer :: handles(:)
    integer :: k
    s => next(f)
    call borrow_list(list, name, f%status, count=s%count, handles=handles)
    allocate (s%made(s%count + 1))
    s%made = c_null_ptr
    do k = 1, size(handles)
      call shift(handles(k), -1, s%made(k), f%status)
    end do
    s%at = c_loc(s%made)
    call passed(f)
  end subroutine pass_index_list

  !> A new handle on the positions plus `amount`. A mask or probabilities are passed on unchanged.
  !> The positions are never changed in place, since a backward pass may read them.
  recursive subroutine shift(handle, amount, shifted, status)
    type(c_ptr), intent(in) :: handle
    integer, intent(in) :: amount
    type(c_ptr), intent(out) :: shifted
    integer, intent(inout) :: status
    type(tx_dtype) :: dtype
    type(c_ptr) :: wide
    shifted = c_null_ptr
    if (status /= TX_OK .or. .not. c_associated(handle)) return
    status = c_tx_dtype_of(handle, dtype)
    if (status /= TX_OK) return
    if (dtype%code > TX_UINT8%code) then
      shifted = retained(handle)
    else if (amount > 0) then
      status = c_tx_add_scalar(handle, c_tx_int(int(amount, int64)), shifted)
    else
      status = c_tx_to_dtype(handle, TX_INT64, wide)
      if (status == TX_OK) status = c_tx_add_scalar(wide, c_tx_int(int(amount, int64)), shifted)
      call c_tx_release(wide)
    end if
  end subroutine shift

  recursive subroutine pass_int(f, number, default)
    type(frame), intent(inout), target :: f
    integer, intent(in), optional :: number, default
    type(slot), pointer :: s
    s => next(f)
    if (present(default)) s%whole = default
    if (present(number)) s%whole = number
    if (present(number) .or. present(default)) s%at = c_loc(s%whole)
  end subroutine pass_int

  !> A dimension or a position. A negative one counts from the end in both languages.
  recursive subroutine count_from_0(f, name, number)
    type(frame), intent(inout) :: f
    character(*), intent(in) :: name
    integer(int64), intent(inout) :: number
    if (number == 0 .and. f%status == TX_OK) then
      call refuse(f%status, TX_ERR_INDEX, name // " counts from 1, and cannot be 0")
    end if
    if (number > 0) number = number - 1
    call passed(f)
  end subroutine count_from_0

  recursive subroutine pass_dim(f, name, number, default)
    type(frame), intent(inout), target :: f
    character(*), intent(in) :: name
    integer, intent(in), optional :: number, default
    integer(int64) :: counted
    call pass_int(f, number, default)
    if (.not. present(number)) return
    counted = number
    call count_from_0(f, name, counted)
    f%slots(f%passed)%whole = counted
  end subroutine pass_dim

  !> The end of a range. Fortran gives the last position that is wanted, and C takes the one after
  !> it.
  recursive subroutine pass_end(f, number)
    type(frame), intent(inout), target :: f
    integer, intent(in), optional :: number
    call pass_int(f, number)
    if (.not. present(number)) return
    if (number == -1) f%slots(f%passed)%whole = huge(0_int64)
    if (number < -1) f%slots(f%passed)%whole = number + 1
  end subroutine pass_end

  !> A class label. It is lowered by one, like the classes that it is compared with.
  recursive subroutine pass_label(f, number, default)
    type(frame), intent(inout), target :: f
    integer, intent(in), optional :: number, default
    call pass_int(f, number, default)
    if (present(number)) f%slots(f%passed)%whole = number - 1_int64
  end subroutine pass_label

  !> The next slot, with this list.
  recursive subroutine pass_words(f, words)
    type(frame), intent(inout), target :: f
    integer(int64), intent(in), optional :: words(:)
    type(slot), pointer :: s
    s => next(f)
    if (.not. present(words)) return
    s%count = size(words)
    allocate (s%words(s%count + 1))
    s%words(:s%count) = words
    s%at = c_loc(s%words)
  end subroutine pass_words

  recursive subroutine refuse_rank(f, name)
    type(frame), intent(inout), target :: f
    character(*), intent(in) :: name
    call pass_words(f)
    if (f%status == TX_OK) then
      call refuse(f%status, TX_ERR_INVALID_ARGUMENT, name // " must be a number or have rank 1")
    end if
    call passed(f)
  end subroutine refuse_rank

  recursive subroutine pass_ints(f, name, numbers, default)
    type(frame), intent(inout), target :: f
    character(*), intent(in) :: name
    integer, intent(in), optional :: numbers(..), default(:)
    if (present(numbers)) then
      select rank (numbers)
      rank (0)
        call pass_words(f, [int(numbers, int64)])
      rank (1)
        call pass_words(f, int(numbers, int64))
      rank default
        call refuse_rank(f, name)
      end select
    else if (present(default)) then
      call pass_words(f, int(default, int64))
    else
      call pass_words(f)
    end if
  end subroutine pass_ints

  recursive subroutine pass_dims(f, name, numbers, default)
    type(frame), intent(inout), target :: f
    character(*), intent(in) :: name
    integer, intent(in), optional :: numbers(..), default(:)
    integer(c_size_t) :: k
    call pass_ints(f, name, numbers, default)
    if (.not. present(numbers)) return
    do k = 1, f%slots(f%passed)%count
      call count_from_0(f, name, f%slots(f%passed)%words(k))
    end do
  end subroutine pass_dims

  recursive subroutine pass_floats(f, name, numbers)
    type(frame), intent(inout), target :: f
    character(*), intent(in) :: name
    real(real64), intent(in), optional :: numbers(..)
    if (.not. present(numbers)) then
      call pass_words(f)
      return
    end if
    select rank (numbers)
    rank (0)
      call pass_words(f, transfer(numbers, [0_int64]))
    rank (1)
      call pass_words(f, transfer([numbers], [0_int64]))
    rank default
      call refuse_rank(f, name)
    end select
  end subroutine pass_floats

  recursive subroutine pass_seed(f, name, number)
    type(frame), intent(inout), target :: f
    character(*), intent(in) :: name
    class(*), intent(in) :: number
    type(slot), pointer :: s
    s => next(f)
    call to_integer(number, name, s%whole, f%status)
    call passed(f)
  end subroutine pass_seed

  recursive subroutine pass_float(f, name, number, default)
    type(frame), intent(inout), target :: f
    character(*), intent(in) :: name
    class(*), intent(in), optional :: number, default
    type(slot), pointer :: s
    s => next(f)
    if (present(default)) call to_real(default, name, s%float, f%status)
    if (present(number)) call to_real(number, name, s%float, f%status)
    if (present(number) .or. present(default)) s%at = c_loc(s%float)
    call passed(f)
  end subroutine pass_float

  recursive subroutine pass_scalar(f, name, number, default)
    type(frame), intent(inout), target :: f
    character(*), intent(in) :: name
    class(*), intent(in), optional :: number, default
    type(slot), pointer :: s
    s => next(f)
    if (present(default)) call to_scalar(default, name, s%scalar, f%status)
    if (present(number)) call to_scalar(number, name, s%scalar, f%status)
    if (present(number) .or. present(default)) s%at = c_loc(s%scalar)
    call passed(f)
  end subroutine pass_scalar

  recursive subroutine pass_bool(f, flag, default)
    type(frame), intent(inout), target :: f
    logical, intent(in), optional :: flag, default
    type(slot), pointer :: s
    s => next(f)
    if (present(default)) s%flag = logical(default, c_bool)
    if (present(flag)) s%flag = logical(flag, c_bool)
    if (present(flag) .or. present(default)) s%at = c_loc(s%flag)
  end subroutine pass_bool

  recursive subroutine pass_dtype(f, dtype, default)
    type(frame), intent(inout), target :: f
    type(tx_dtype), intent(in), optional :: dtype, default
    type(slot), pointer :: s
    s => next(f)
    if (present(default)) s%dtype = default
    if (present(dtype)) s%dtype = dtype
    if (present(dtype) .or. present(default)) s%at = c_loc(s%dtype)
  end subroutine pass_dtype

  recursive subroutine pass_device(f, device, default)
    type(frame), intent(inout), target :: f
    type(tx_device), intent(in), optional :: device, default
    type(slot), pointer :: s
    s => next(f)
    if (present(default)) s%device = default
    if (present(device)) s%device = device
    if (present(device) .or. present(default)) s%at = c_loc(s%device)
  end subroutine pass_device

  !> After a failure `t` stays as it was.
  recursive subroutine give_tensor(f, t)
    type(frame), intent(inout) :: f
    type(tx_tensor), intent(inout), optional :: t
    f%given = f%given + 1
    if (present(t) .and. f%status == TX_OK) then
      call take(t, f%tensors(f%given))
    else
      call c_tx_release(f%tensors(f%given))
    end if
  end subroutine give_tensor

  recursive subroutine give_indices(f, t)
    type(frame), intent(inout) :: f
    type(tx_tensor), intent(inout), optional :: t
    if (present(t)) call count_from_1(f%tensors(f%given + 1), f%status)
    call give_tensor(f, t)
  end subroutine give_indices

  recursive subroutine count_from_1(handle, status)
    type(c_ptr), intent(inout) :: handle
    integer, intent(inout) :: status
    type(c_ptr) :: from_0
    from_0 = handle
    call shift(from_0, 1, handle, status)
    call c_tx_release(from_0)
  end subroutine count_from_1

  recursive subroutine give_list(f, list, of_indices)
    type(frame), intent(inout) :: f
    type(tx_list), intent(inout) :: list
    logical, intent(in), optional :: of_indices
    type(c_ptr), allocatable, target :: handles(:)
    integer(c_size_t) :: count, k
    if (f%status /= TX_OK) return
    allocate (handles(f%result%count + 1))
    handles = c_null_ptr
    count = 0
    f%status = c_tx_take_list(c_loc(handles), size(handles, kind=c_size_t), count)
    if (f%status /= TX_OK) return
    do k = 1, merge(count, 0_c_size_t, present(of_indices))
      call count_from_1(handles(k), f%status)
    end do
    if (f%status == TX_OK) call take_list(list, handles(:count))
    if (f%status /= TX_OK) call release_all(handles)
  end subroutine give_list

  recursive subroutine give_index_list(f, list)
    type(frame), intent(inout) :: f
    type(tx_list), intent(inout) :: list
    call give_list(f, list, of_indices=.true.)
  end subroutine give_index_list

  recursive subroutine give_int(f, number)
    type(frame), intent(in) :: f
    integer(int64), intent(out) :: number
    number = 0
    if (f%status == TX_OK) number = f%result%whole
  end subroutine give_int

  recursive subroutine give_float(f, number)
    type(frame), intent(in) :: f
    real(real64), intent(out) :: number
    number = 0
    if (f%status == TX_OK) number = f%result%float
  end subroutine give_float

  recursive subroutine give_bool(f, flag)
    type(frame), intent(in) :: f
    logical, intent(out) :: flag
    flag = .false.
    if (f%status == TX_OK) flag = f%result%flag
  end subroutine give_bool

  !> The result is always a real, so a number that a real cannot hold exactly is refused.
  recursive subroutine give_scalar(f, number)
    type(frame), intent(inout) :: f
    real(real64), intent(out) :: number
    integer(int64), parameter :: EXACT = 2_int64**digits(number)
    logical :: fits
    number = 0
    if (f%status /= TX_OK) return
    associate (s => f%result%scalar)
      fits = s%integer <= EXACT .and. s%integer >= merge(0_int64, -EXACT, s%kind == TX_KIND_UINT)
      if (s%kind == TX_KIND_FLOAT .or. (fits .and. s%kind /= TX_KIND_COMPLEX)) then
        number = s%real
      else
        call refuse(f%status, TX_ERR_DTYPE, trim(f%operator) // &
            ": a real(real64) cannot hold this value; read it with the tensor's get")
      end if
    end associate
  end subroutine give_scalar

  !> A buffer of `TEXT_ROOM_BYTES` for a result.
  recursive type(c_ptr) function text_room(f)
    type(frame), intent(inout), target :: f
    call pass_words(f, spread(0_int64, 1, TEXT_ROOM_BYTES / 8))
    text_room = f%slots(f%passed)%at
  end function text_room

  recursive subroutine give_text(f, text)
    type(frame), intent(in) :: f
    character(:), allocatable, intent(out) :: text
    text = ""
    if (f%status == TX_OK) call read_c_string(f%slots(f%passed)%at, text)
  end subroutine give_text

end module tensorx_frames
