!> Shared ownership of a handle, whichever objects the compiler finalizes or copies.
!>
!> A *holder* is any object that has a handle, such as a tensor. It has two parts. Its lease says
!> which handle that is, and is plain data, so every copy of a holder is right or is refused. Its
!> *claim* keeps the handle alive. The claim is in an allocatable component with a finalizer,
!> because gfortran 12 does not finalize a function's result, but does finalize the result's
!> components. A holder must not have a finalizer of its own: gfortran would free it twice in a
!> user's type that has an array of holders.
!>
!> A compiler may copy a holder without its defined assignment, as for `source=`. With gfortran,
!> `copy_claim` makes that copy an owner too. Any other copy owns nothing, and can be used for as
!> long as the handle lives.
!>
!> Each type of holder inherits its defined assignment from an abstract parent. That makes gfortran
!> copy such a component of a user's type in the way above. It would otherwise call the assignment
!> on a temporary, which leaks, and gives the wrong elements between overlapping sections.
module tensorx_ownership
  use, intrinsic :: iso_c_binding, only: c_associated, c_loc, c_null_ptr, c_ptr
  use tensorx_constants, only: TX_ERR_INVALID_ARGUMENT, TX_OK
  use tensorx_errors, only: refuse, report
  use tensorx_cells, only: drop, drop_with, first_stake, is_same, lease, leased_handle, &
      new_stake, releaser, stake
  use tensorx_claims, only: is_freed, is_owner, make_owner, sleeve
  implicit none (type, external)
  private
  public :: borrow, borrowed, c_holder, hold, holder, share

  type :: holder
    private
    type(sleeve), allocatable :: held
    type(lease) :: value
    !> With this, no array of holders has the size of a sleeve. gfortran would otherwise overwrite a
    !> freed sleeve with such an array, and then copy that sleeve, as in `reshape([a, ...], ...)`.
    type(c_ptr) :: padding = c_null_ptr
  contains
    procedure, non_overridable :: is_set
    procedure, non_overridable :: release
  end type holder

  !> A holder whose handle is one of the C library's.
  type, extends(holder) :: c_holder
  contains
    procedure, non_overridable :: handle => c_handle
  end type c_holder

contains

  !> Makes `self` the owner of `handle`, or empty if that is NULL.
  recursive subroutine hold(self, handle, release_handle)
    class(holder), intent(inout) :: self
    type(c_ptr), intent(in) :: handle
    procedure(releaser) :: release_handle
    if (c_associated(handle)) then
      call settle(self, first_stake(handle, release_handle), keeps_old=.false.)
    else
      call self%release()
    end if
  end subroutine hold

  !> Makes `self` one more owner of what `other` holds. The two may be the same.
  !>
  !> If `other` is not at the address where it got its value (its `seat`), it may be a function's
  !> result, or an element in an assignment between arrays. A later element of that assignment may
  !> still need what `self` held. So the old value is kept until `other` is finalized, or until
  !> `self` changes again. A function's result is finalized at the end of its statement.
  recursive subroutine share(self, other)
    class(holder), intent(inout) :: self
    class(holder), intent(in) :: other
    type(stake) :: source
    logical :: is_direct
    is_direct = has_claim(other)
    if (is_direct) then
      source = other%held%claim%current
      is_direct = is_seated(other)
    end if
    call settle(self, new_stake(other%value), keeps_old=.not. is_direct)
    if (.not. is_direct) call drop_with(source, self%held%claim%previous)
  end subroutine share

  !> Gives `self` the value of a new stake. Its old stake becomes `previous`, or is dropped.
  recursive subroutine settle(self, new, keeps_old)
    type(holder), intent(inout), target :: self
    type(stake), intent(in) :: new
    logical, intent(in) :: keeps_old
    type(stake) :: old, older
    if (.not. has_claim(self)) then
      call abandon_false_claim(self)
      if (.not. allocated(self%held)) allocate (self%held)
      call make_owner(self%held)
    end if
    old = self%held%claim%current
    older = self%held%claim%previous
    self%value = new%shared
    self%held%claim%seat = c_loc(self)
    self%held%claim%current = new
    self%held%claim%previous = stake()
    if (keeps_old) self%held%claim%previous = old
    call drop(older)
    if (.not. keeps_old) call drop(old)
  end subroutine settle

  !> Whether it has a claim that owns its value.
  recursive logical function has_claim(self)
    type(holder), intent(in) :: self
    has_claim = allocated(self%held)
    if (has_claim) has_claim = .not. is_freed(self%held)
    if (has_claim) has_claim = is_owner(self%held)
    if (has_claim) has_claim = is_same(self%held%claim%current%shared, self%value)
  end function has_claim

  !> For a holder that fails `has_claim`. If gfortran has freed its sleeve, whose memory may be
  !> another holder's by now, this lets go of that memory without freeing it.
  recursive subroutine abandon_false_claim(self)
    type(holder), intent(inout) :: self
    type(holder), pointer :: lost
    if (.not. allocated(self%held)) return
    if (.not. is_freed(self%held)) then
      if (.not. is_owner(self%held)) return
    end if
    allocate (lost)
    call move_alloc(self%held, lost%held)
  end subroutine abandon_false_claim

  !> For a holder that has a claim.
  pure recursive logical function is_seated(self)
    type(holder), intent(in), target :: self
    is_seated = c_associated(self%held%claim%seat, c_loc(self))
  end function is_seated

  !> The handle, unless `status` is a failure or becomes one. `name` is the argument's.
  recursive subroutine borrow(self, name, handle, status)
    class(holder), intent(in) :: self
    character(*), intent(in) :: name
    type(c_ptr), intent(out) :: handle
    integer, intent(inout) :: status
    handle = c_null_ptr
    if (status /= TX_OK) return
    if (allocated(self%held)) handle = leased_handle(self%value)
    if (c_associated(handle)) return
    if (self%is_set()) then
      call refuse(status, TX_ERR_INVALID_ARGUMENT, name // " is a copy that has outlived its " // &
          "original; make it with `=` on the object itself")
    else
      call refuse(status, TX_ERR_INVALID_ARGUMENT, name // " has no value: it was never set, " // &
          "was released, or is the result of a call that failed")
    end if
  end subroutine borrow

  !> As `borrow`, for a call that has no `stat`.
  recursive function borrowed(self, name) result(handle)
    class(holder), intent(in) :: self
    character(*), intent(in) :: name
    type(c_ptr) :: handle
    integer :: status
    status = TX_OK
    call borrow(self, name, handle, status)
    call report(status)
  end function borrowed

  !> The C handle, borrowed, for the functions of `tensorx_c`.
  recursive type(c_ptr) function c_handle(self)
    class(c_holder), intent(in) :: self
    c_handle = borrowed(self, "handle: the object")
  end function c_handle

  !> Whether it has been given a value, and not released.
  elemental logical function is_set(self)
    class(holder), intent(in) :: self
    is_set = allocated(self%held)
    if (is_set) is_set = associated(self%value%of)
  end function is_set

  !> Lets go now, rather than at the end of the scope.
  recursive subroutine release(self)
    class(holder), intent(inout) :: self
    if (.not. has_claim(self)) call abandon_false_claim(self)
    if (allocated(self%held)) deallocate (self%held)
    self%value = lease()
  end subroutine release

end module tensorx_ownership
