!> A list of tensors as one value. An array of tensors cannot do its job: defined assignment does
!> not allocate one, and gfortran never frees a function's result in an array constructor.
module tensorx_lists
  use, intrinsic :: iso_c_binding, only: c_associated, c_f_pointer, c_loc, c_null_ptr, c_ptr, &
      c_size_t
  use tensorx_constants, only: TX_ERR_INDEX, TX_OK
  use tensorx_c, only: c_tx_release, c_tx_retain
  use tensorx_errors, only: decimal, refuse, report
  use tensorx_ownership, only: borrow, borrowed, hold, holder, share
  use tensorx_tensors, only: take, tx_tensor
  implicit none (type, external)
  private
  public :: borrow_list, check_position, release_all, retained, take_list, tx_list

  !> It never changes once it is made, so lists can share it.
  type :: contents
    integer(c_size_t) :: count
    !> NULL for a tensor that is not set. There is one more at the end, so it always has an address.
    type(c_ptr), allocatable :: handles(:)
  end type contents

  type, abstract, extends(holder) :: list_assignment
  contains
    procedure, private :: assign
    generic :: assignment(=) => assign
  end type list_assignment

  !> One that is not set is empty.
  type, extends(list_assignment) :: tx_list
  contains
    procedure :: size => list_size
    procedure :: at
    procedure :: append
  end type tx_list

  interface tx_list
    module procedure of_tensors, of_array
  end interface tx_list

contains

  impure elemental subroutine assign(self, other)
    class(list_assignment), intent(inout) :: self
    type(tx_list), intent(in) :: other
    call share(self, other)
  end subroutine assign

  recursive function of_tensors(t1, t2, t3, t4, t5, t6, t7, t8) result(list)
    type(tx_tensor), intent(in) :: t1
    type(tx_tensor), intent(in), optional :: t2, t3, t4, t5, t6, t7, t8
    type(tx_list) :: list
    type(c_ptr) :: handles(8)
    integer :: count
    count = 0
    call add(t1)
    call add(t2)
    call add(t3)
    call add(t4)
    call add(t5)
    call add(t6)
    call add(t7)
    call add(t8)
    call take_list(list, handles(:count))
  contains
    recursive subroutine add(t)
      type(tx_tensor), intent(in), optional :: t
      if (.not. present(t)) return
      count = count + 1
      handles(count) = handle_for_list(t)
    end subroutine add
  end function of_tensors

  recursive function of_array(tensors) result(list)
    type(tx_tensor), intent(in) :: tensors(:)
    type(tx_list) :: list
    type(c_ptr) :: handles(size(tensors))
    integer :: k
    do k = 1, size(tensors)
      handles(k) = handle_for_list(tensors(k))
    end do
    call take_list(list, handles)
  end function of_array

  recursive subroutine append(self, t)
    class(tx_list), intent(inout) :: self
    type(tx_tensor), intent(in) :: t
    type(c_ptr), pointer :: old(:)
    type(c_ptr), allocatable :: handles(:)
    integer :: k
    call items_of(self, old)
    allocate (handles(size(old) + 1))
    do k = 1, size(old)
      handles(k) = retained(old(k))
    end do
    handles(size(handles)) = handle_for_list(t)
    call take_list(self, handles)
  end subroutine append

  recursive integer function list_size(self)
    class(tx_list), intent(in) :: self
    type(c_ptr), pointer :: handles(:)
    call items_of(self, handles)
    list_size = size(handles)
  end function list_size

  !> The tensor at `position`, which counts from 1.
  recursive function at(self, position, stat, errmsg) result(t)
    class(tx_list), intent(in) :: self
    integer, intent(in) :: position
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tx_tensor) :: t
    type(c_ptr), pointer :: handles(:)
    integer :: status
    status = TX_OK
    call borrow_list(self, "at: the list", status, handles=handles)
    call check_position("at: the position", position, size(handles), status)
    if (status == TX_OK) call take(t, retained(handles(position)))
    call report(status, stat, errmsg)
  end function at

  recursive subroutine check_position(name, position, count, status)
    character(*), intent(in) :: name
    integer, intent(in) :: position, count
    integer, intent(inout) :: status
    if (status /= TX_OK .or. (position >= 1 .and. position <= count)) return
    call refuse(status, TX_ERR_INDEX, name // " is " // trim(decimal(position)) // &
        ", and must be from 1 to " // trim(decimal(count)))
  end subroutine check_position

  !> Makes `list` the owner of `handles`.
  recursive subroutine take_list(list, handles)
    class(tx_list), intent(inout) :: list
    type(c_ptr), intent(in) :: handles(:)
    type(contents), pointer :: made
    allocate (made)
    made%count = size(handles)
    made%handles = [handles, c_null_ptr]
    call hold(list, c_loc(made), release_contents)
  end subroutine take_list

  !> The list's handles, for Fortran or for C. There are none after a failure.
  recursive subroutine borrow_list(list, name, status, first, count, handles)
    class(tx_list), intent(in) :: list
    character(*), intent(in) :: name
    integer, intent(inout) :: status
    type(c_ptr), intent(out), optional :: first
    integer(c_size_t), intent(out), optional :: count
    type(c_ptr), intent(out), pointer, optional :: handles(:)
    type(c_ptr), target, save :: none(1)
    type(contents), pointer :: own
    type(c_ptr) :: place
    place = c_null_ptr
    if (list%is_set()) call borrow(list, name, place, status)
    if (c_associated(place)) then
      call c_f_pointer(place, own)
      if (present(first)) first = c_loc(own%handles)
      if (present(count)) count = own%count
      if (present(handles)) handles => own%handles(:own%count)
    else
      if (present(first)) first = c_loc(none)
      if (present(count)) count = 0
      if (present(handles)) handles => none(:0)
    end if
  end subroutine borrow_list

  recursive subroutine items_of(list, handles)
    class(tx_list), intent(in) :: list
    type(c_ptr), intent(out), pointer :: handles(:)
    integer :: status
    status = TX_OK
    call borrow_list(list, "the list", status, handles=handles)
    call report(status)
  end subroutine items_of

  recursive type(c_ptr) function handle_for_list(t)
    type(tx_tensor), intent(in) :: t
    handle_for_list = c_null_ptr
    if (t%is_set()) handle_for_list = retained(borrowed(t, "tx_list: a tensor"))
  end function handle_for_list

  !> A second handle, or NULL for NULL.
  recursive function retained(handle) result(second)
    type(c_ptr), intent(in) :: handle
    type(c_ptr) :: second
    second = c_null_ptr
    if (c_associated(handle)) call report(int(c_tx_retain(handle, second)))
  end function retained

  recursive subroutine release_all(handles)
    type(c_ptr), intent(in) :: handles(:)
    integer :: k
    do k = 1, size(handles)
      call c_tx_release(handles(k))
    end do
  end subroutine release_all

  recursive subroutine release_contents(place) bind(c, name="")
    type(c_ptr), value :: place
    type(contents), pointer :: own
    call c_f_pointer(place, own)
    call release_all(own%handles)
    deallocate (own)
  end subroutine release_contents

end module tensorx_lists
