!> Shared ownership of a C handle, whichever objects the compiler finalizes or copies.
!>
!> gfortran 12 does not finalize a function's result, but it does deallocate the result's
!> components, and finalizes those. So a holder has no finalizer, and its allocatable *claim* has.
!>
!> Compilers also copy a holder with no defined assignment: for `source=`, in a constructor, and as
!> a temporary. A claim records its own address, so such a copy knows that it owns nothing. It can
!> be used for as long as the handle lives, and is refused after that. To tell which, it looks at a
!> *cell*. Cells are reused but never freed, and each use of one has a new generation.
module tensorx_ownership
  use, intrinsic :: iso_c_binding, only: c_associated, c_int, c_loc, c_null_ptr, c_ptr
  use, intrinsic :: iso_fortran_env, only: int64
  use tensorx_constants, only: TX_ERR_INVALID_ARGUMENT, TX_OK
  use tensorx_errors, only: refuse, report
  implicit none (type, external)
  private
  public :: borrow, hold, holder, share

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

    function unlock(place) bind(c, name="pthread_mutex_unlock")
      import
      implicit none (type, external)
      type(c_ptr), value :: place
      integer(c_int) :: unlock
    end function unlock
  end interface

  type :: cell
    integer(int64) :: generation = 0
    integer(int64) :: claims = 0
    type(c_ptr) :: handle = c_null_ptr
    procedure(releaser), pointer, nopass :: release => null()
    type(cell), pointer :: next_free => null()
  end type cell

  !> One generation of a cell.
  type :: lease
    type(cell), pointer :: of => null()
    integer(int64) :: generation = 0
  end type lease

  type :: claim
    !> The handle's cell, which all of its claims share.
    type(lease) :: shared
    !> A cell for this claim alone, since a copy may come to lie where the claim once did.
    type(lease) :: own
    type(c_ptr) :: home = c_null_ptr
    !> The holder's address, or NULL once it has been seen at two.
    type(c_ptr) :: seat = c_null_ptr
    !> The claim that this one replaced, if that may still be read.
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

  !> Makes `self` the owner of `handle`, or empty if that is NULL.
  recursive subroutine hold(self, handle, release_handle)
    class(holder), intent(inout) :: self
    type(c_ptr), intent(in) :: handle
    procedure(releaser) :: release_handle
    type(lease) :: shared, own
    integer(c_int) :: ignored
    call self%release()
    if (.not. c_associated(handle)) return
    ignored = lock(c_loc(mutex))
    call take_cell(shared)
    call take_cell(own)
    ignored = unlock(c_loc(mutex))
    shared%of%claims = 1
    shared%of%handle = handle
    shared%of%release => release_handle
    call settle(self, shared, own)
  end subroutine hold

  !> Makes `self` one more owner of what `other` holds. The two may be the same.
  recursive subroutine share(self, other)
    class(holder), intent(inout) :: self
    class(holder), intent(in) :: other
    type(lease) :: shared, own
    integer(c_int) :: ignored
    if (allocated(other%held)) shared = other%held%shared
    ignored = lock(c_loc(mutex))
    if (is_current(shared)) then
      shared%of%claims = shared%of%claims + 1
      call take_cell(own)
    end if
    ignored = unlock(c_loc(mutex))
    ! What has outlived its handle stays so, and is refused where it is used.
    call settle(self, shared, own)
  end subroutine share

  !> Puts a new claim in place of the old one, whose memory it must not free: gfortran reads that
  !> after `a = a`. For `v = v(n:1:-1)` it assigns to a shallow copy of `v`, and still reads `v`.
  !> So a holder away from its seat leaves the old claim whole until its next assignment.
  recursive subroutine settle(self, shared, own)
    type(holder), intent(inout), target :: self
    type(lease), intent(in) :: shared, own
    type(holder), pointer :: replaced
    type(c_ptr) :: seat
    nullify (replaced)
    seat = c_loc(self)
    if (.not. allocated(self%held)) then
      allocate (self%held)
    else if (c_associated(self%held%seat, seat)) then
      call give_up(self%held)
    else
      call forget_replaced(self%held)
      allocate (replaced)
      call move_alloc(self%held, replaced%held)
      allocate (self%held)
      seat = c_null_ptr
    end if
    self%held%shared = shared
    self%held%own = own
    self%held%home = c_loc(self%held)
    self%held%seat = seat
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
    procedure(releaser), pointer :: release_handle
    type(c_ptr) :: handle
    integer(c_int) :: ignored
    if (.not. c_associated(self%home, c_loc(self))) return
    call forget_replaced(self)
    nullify (release_handle)
    handle = c_null_ptr
    ignored = lock(c_loc(mutex))
    if (is_current(self%own)) then
      call return_cell(self%own%of)
      self%shared%of%claims = self%shared%of%claims - 1
      if (self%shared%of%claims == 0) then
        handle = self%shared%of%handle
        release_handle => self%shared%of%release
        call return_cell(self%shared%of)
      end if
    end if
    ignored = unlock(c_loc(mutex))
    if (associated(release_handle)) call release_handle(handle)
  end subroutine give_up

  recursive subroutine forget_replaced(self)
    type(claim), intent(inout), target :: self
    if (.not. (associated(self%replaced) .and. c_associated(self%home, c_loc(self)))) return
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
    returned%next_free => free_cells
    free_cells => returned
  end subroutine return_cell

end module tensorx_ownership
