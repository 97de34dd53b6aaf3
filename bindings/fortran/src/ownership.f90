!> Shared ownership of a C handle, whichever objects the compiler finalizes or copies.
!>
!> A *holder* is any object that has a handle, such as a tensor. gfortran 12 does not finalize a
!> function's result, but it does deallocate the result's components, and finalizes those. So the
!> finalizer is not on the holder, but on an allocatable component of it, the *claim*.
!>
!> Compilers also copy a holder without calling its defined assignment: for `source=`, in a
!> constructor, and as a temporary. A claim records its own address, so such a copy knows that it
!> owns nothing. The copy can be used for as long as the handle lives, and is refused after that. It
!> finds out which from the handle's *cell*, a small record that is reused but never freed. Each
!> reuse raises the cell's generation, so a copy with an older generation is out of date.
!>
!> In an assignment between arrays, gfortran reads the right side through shallow copies while it
!> assigns to the left. So an assignment never changes a claim: it puts a new one in its place.
module tensorx_ownership
  use, intrinsic :: iso_c_binding, only: c_associated, c_int, c_loc, c_null_ptr, c_ptr
  use, intrinsic :: iso_fortran_env, only: int64
  use tensorx_constants, only: TX_ERR_INVALID_ARGUMENT, TX_OK
  use tensorx_errors, only: refuse, report
  implicit none (type, external)
  private
  public :: borrow, hold, holder, share, try_lock, unlock

  abstract interface
    subroutine releaser(handle) bind(c)
      import
      implicit none (type, external)
      type(c_ptr), value :: handle
    end subroutine releaser
  end interface

  interface
    function lock(place) bind(c, name="pthread_mutex_lock")
      import
      implicit none (type, external)
      type(c_ptr), value :: place
      integer(c_int) :: lock
    end function lock

    function try_lock(place) bind(c, name="pthread_mutex_trylock")
      import
      implicit none (type, external)
      type(c_ptr), value :: place
      integer(c_int) :: try_lock
    end function try_lock

    function unlock(place) bind(c, name="pthread_mutex_unlock")
      import
      implicit none (type, external)
      type(c_ptr), value :: place
      integer(c_int) :: unlock
    end function unlock
  end interface

  !> One generation of a cell.
  type :: lease
    type(cell), pointer :: of => null()
    integer(int64) :: generation = 0
  end type lease

  !> One owner's part in a handle. It can be dropped once, through any of its copies.
  type :: stake
    !> The handle's cell, which all of its owners share.
    type(lease) :: shared = lease()
    !> A cell for this owner alone. Addresses are not enough to tell owners apart, since a copy may
    !> later get the address that its claim once had.
    type(lease) :: own = lease()
  end type stake

  type :: cell
    integer(int64) :: generation = 0
    integer(int64) :: claims = 0
    type(c_ptr) :: handle = c_null_ptr
    !> What `release` is given.
    type(c_ptr) :: whole = c_null_ptr
    procedure(releaser), pointer, nopass :: release => null()
    !> In an owner's cell: the stake that was last overwritten by an assignment from this owner. It
    !> is dropped when this owner is.
    type(stake) :: displaced
    type(cell), pointer :: next_free => null()
  end type cell

  type, extends(stake) :: claim
    !> The claim's own address. A copy that the compiler made has another address, and owns nothing.
    type(c_ptr) :: home = c_null_ptr
    !> Where the holder was when it got this claim.
    type(c_ptr) :: seat = c_null_ptr
    !> The claim that this one replaced, which may still be read.
    type(holder), pointer :: replaced => null()
  contains
    final :: give_up
  end type claim

  type :: holder
    type(claim), allocatable, private :: held
  contains
    procedure, non_overridable :: handle => holder_handle
    procedure, non_overridable :: is_set
    procedure, non_overridable :: release
  end type holder

  type(cell), pointer :: free_cells => null()
  !> A `pthread_mutex_t`, over the free cells and every count. Zeros are its initializer on Linux.
  integer(int64), target :: mutex(8) = 0

contains

  !> Makes `self` the owner of `handle`, or empty if that is NULL. If the handle is part of a
  !> `whole`, that is what gets released.
  recursive subroutine hold(self, handle, release_handle, whole)
    class(holder), intent(inout) :: self
    type(c_ptr), intent(in) :: handle
    procedure(releaser) :: release_handle
    type(c_ptr), intent(in), optional :: whole
    type(stake) :: new
    integer(c_int) :: ignored
    call self%release()
    if (.not. c_associated(handle)) return
    ignored = lock(c_loc(mutex))
    call take_cell(new%shared)
    call take_cell(new%own)
    ignored = unlock(c_loc(mutex))
    new%shared%of%claims = 1
    new%shared%of%handle = handle
    new%shared%of%whole = handle
    if (present(whole)) new%shared%of%whole = whole
    new%shared%of%release => release_handle
    call settle(self, new)
  end subroutine hold

  !> Makes `self` one more owner of what `other` holds. The two may be the same.
  !>
  !> If `other` is not at the address where it got its claim (its `seat`), it is a function's
  !> result, or an element in an assignment between arrays. A later element of that assignment may
  !> still need what `self` held. So the old value is kept until `other` is finalized, or until
  !> `self` changes again. A function's result is finalized at the end of its statement.
  recursive subroutine share(self, other)
    class(holder), intent(inout) :: self
    class(holder), intent(in) :: other
    type(stake) :: old, source, new
    integer(c_int) :: ignored
    logical :: is_direct
    is_direct = is_seated(other)
    if (allocated(other%held)) source = other%held%stake
    if (allocated(self%held)) then
      if (is_home(self%held)) old = self%held%stake
    end if
    ! If `other` has outlived its handle, so has `self`. Either is refused where it is used.
    new%shared = source%shared
    ignored = lock(c_loc(mutex))
    if (is_current(new%shared)) then
      new%shared%of%claims = new%shared%of%claims + 1
      call take_cell(new%own)
    end if
    if (is_current(source%own) .and. .not. is_direct) source%own%of%displaced = old
    ignored = unlock(c_loc(mutex))
    call settle(self, new)
    if (is_direct) call drop(old)
  end subroutine share

  recursive logical function is_seated(self)
    type(holder), intent(in), target :: self
    is_seated = allocated(self%held)
    if (is_seated) is_seated = c_associated(self%held%seat, c_loc(self))
  end function is_seated

  pure recursive logical function is_home(self)
    type(claim), intent(in), target :: self
    is_home = c_associated(self%home, c_loc(self))
  end function is_home

  !> Puts a new claim in place of the old one, which stays whole until the next assignment.
  recursive subroutine settle(self, new)
    type(holder), intent(inout), target :: self
    type(stake), intent(in) :: new
    type(holder), pointer :: replaced
    nullify (replaced)
    if (allocated(self%held)) then
      call forget_replaced(self%held)
      allocate (replaced)
      call move_alloc(self%held, replaced%held)
    end if
    allocate (self%held)
    self%held%stake = new
    self%held%home = c_loc(self%held)
    self%held%seat = c_loc(self)
    self%held%replaced => replaced
  end subroutine settle

  !> The handle, unless `status` is a failure or becomes one. `name` is the argument's.
  recursive subroutine borrow(self, name, handle, status)
    class(holder), intent(in) :: self
    character(*), intent(in) :: name
    type(c_ptr), intent(out) :: handle
    integer, intent(inout) :: status
    handle = c_null_ptr
    if (status /= TX_OK) return
    if (.not. self%is_set()) then
      call refuse(status, TX_ERR_INVALID_ARGUMENT, name // " has no value: it was never set, " // &
          "was released, or is the result of a call that failed")
    else if (is_current(self%held%shared)) then
      handle = self%held%shared%of%handle
    else
      call refuse(status, TX_ERR_INVALID_ARGUMENT, name // " is a copy that has outlived its " // &
          "original; make it with `=` on the object itself, not with `source=`, a " // &
          "constructor, or `=` on a type that has it in an allocatable component")
    end if
  end subroutine borrow

  !> The C handle, borrowed, for the functions of `tensorx_c`.
  recursive function holder_handle(self) result(handle)
    class(holder), intent(in) :: self
    type(c_ptr) :: handle
    integer :: status
    status = TX_OK
    call borrow(self, "handle: the object", handle, status)
    call report(status)
  end function holder_handle

  !> Whether it has been given a value, and not released.
  elemental logical function is_set(self)
    class(holder), intent(in) :: self
    is_set = allocated(self%held)
    if (is_set) is_set = associated(self%held%shared%of)
  end function is_set

  !> Lets go now, rather than at the end of the scope.
  recursive subroutine release(self)
    class(holder), intent(inout) :: self
    if (allocated(self%held)) deallocate (self%held)
  end subroutine release

  !> It is elemental, since gfortran 12 may hand a scalar finalizer a descriptor for its argument.
  impure elemental subroutine give_up(self)
    type(claim), intent(inout), target :: self
    if (.not. is_home(self)) return
    call forget_replaced(self)
    call drop(self%stake)
  end subroutine give_up

  !> Drops a stake, unless that has been done, and then the one that it displaced.
  recursive subroutine drop(first)
    type(stake), intent(in) :: first
    procedure(releaser), pointer :: release_handle
    type(stake) :: this, next
    type(c_ptr) :: handle
    integer(c_int) :: ignored
    this = first
    do while (associated(this%own%of))
      nullify (release_handle)
      handle = c_null_ptr
      next = stake()
      ignored = lock(c_loc(mutex))
      if (is_current(this%own)) then
        next = this%own%of%displaced
        call return_cell(this%own%of)
        this%shared%of%claims = this%shared%of%claims - 1
        if (this%shared%of%claims == 0) then
          handle = this%shared%of%whole
          release_handle => this%shared%of%release
          call return_cell(this%shared%of)
        end if
      end if
      ignored = unlock(c_loc(mutex))
      if (associated(release_handle)) call release_handle(handle)
      this = next
    end do
  end subroutine drop

  recursive subroutine forget_replaced(self)
    type(claim), intent(inout), target :: self
    if (.not. (associated(self%replaced) .and. is_home(self))) return
    deallocate (self%replaced%held)
    deallocate (self%replaced)
  end subroutine forget_replaced

  pure recursive logical function is_current(self)
    type(lease), intent(in) :: self
    is_current = associated(self%of)
    if (is_current) is_current = self%of%generation == self%generation
  end function is_current

  subroutine take_cell(taken)
    type(lease), intent(out) :: taken
    if (.not. associated(free_cells)) allocate (free_cells)
    taken = lease(free_cells, free_cells%generation)
    free_cells => free_cells%next_free
  end subroutine take_cell

  subroutine return_cell(returned)
    type(cell), intent(in), pointer :: returned
    returned%generation = returned%generation + 1
    returned%displaced = stake()
    returned%next_free => free_cells
    free_cells => returned
  end subroutine return_cell

end module tensorx_ownership
