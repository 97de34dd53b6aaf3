!> The arguments of a typed operator. Each `pass_` converts one into the frame's next slot. A
!> `default` is as C takes it.
module tensorx_passing
  use, intrinsic :: iso_c_binding, only: c_bool, c_loc, c_null_ptr, c_ptr, c_size_t
  use, intrinsic :: iso_fortran_env, only: int64, real64
  use tensorx_constants, only: TX_ERR_INDEX, TX_ERR_INVALID_ARGUMENT, TX_OK, tx_device, tx_dtype
  use tensorx_errors, only: refuse
  use tensorx_ownership, only: borrow, holder
  use tensorx_numbers, only: to_integer, to_real, to_scalar
  use tensorx_tensors, only: tx_tensor
  use tensorx_lists, only: borrow_list, tx_list
  use tensorx_random, only: tx_generator
  use tensorx_frames, only: frame, next, passed, shift, slot
  implicit none (type, external)
  private
  public :: NO_INTEGERS, pass_bool, pass_device, pass_dim, pass_dims, pass_dtype, pass_end, &
      pass_float, pass_floats, pass_generator, pass_index_list, pass_indices, pass_int, &
      pass_ints, pass_label, pass_list, pass_scalar, pass_seed, pass_tensor, pass_words

  !> For an empty default. gfortran takes an empty constructor for an absent argument.
  integer, protected :: NO_INTEGERS(0)

contains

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
      call refuse(f%status, TX_ERR_INVALID_ARGUMENT, name // &
          " must be a number, or an array of rank 1 whose size is known")
    end if
    call passed(f)
  end subroutine refuse_rank

  !> gfortran describes an empty expression as an array of assumed size that starts at 0.
  recursive subroutine pass_unsized(f, name, lower_bound)
    type(frame), intent(inout), target :: f
    character(*), intent(in) :: name
    integer, intent(in) :: lower_bound
    integer(int64) :: none(0)
    if (lower_bound == 0) then
      call pass_words(f, none)
    else
      call refuse_rank(f, name)
    end if
  end subroutine pass_unsized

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
      rank (*)
        call pass_unsized(f, name, lbound(numbers, 1))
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
    rank (*)
      call pass_unsized(f, name, lbound(numbers, 1))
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

end module tensorx_passing
