!> The owners of each handle, counted in a way that a stale copy cannot upset.
!>
!> A *cell* is a small record that is reused but never freed. Each reuse raises its generation. A
!> *lease* names one generation of one cell, so it can be copied freely, and can always tell whether
!> it is out of date.
module tensorx_cells
  use, intrinsic :: iso_c_binding, only: c_int, c_loc, c_null_ptr, c_ptr
  use, intrinsic :: iso_fortran_env, only: int64
  use tensorx_libc, only: lock, unlock
  implicit none (type, external)
  private
  public :: drop, drop_with, first_stake, is_same, lease, leased_handle, new_stake, releaser, stake

  abstract interface
    subroutine releaser(handle) bind(c)
      import
      implicit none (type, external)
      type(c_ptr), value :: handle
    end subroutine releaser
  end interface

  type :: lease
    type(cell), pointer :: of => null()
    integer(int64) :: generation = 0
  end type lease

  !> One owner's part in a handle. It can be dropped once, through any of its copies.
  type :: stake
    !> The handle's cell, which all of its owners share.
    type(lease) :: shared = lease()
    !> A cell for this owner alone, which goes out of date when the stake is dropped.
    type(lease) :: own = lease()
  end type stake

  type :: cell
    integer(int64) :: generation = 0
    integer(int64) :: stakes = 0
    type(c_ptr) :: handle = c_null_ptr
    procedure(releaser), pointer, nopass :: release => null()
    !> In an owner's cell: another stake, to drop with this one.
    type(stake) :: follower
    type(cell), pointer :: next_free => null()
  end type cell

  type(cell), pointer :: free_cells => null()
  !> A `pthread_mutex_t`, over the free cells and every count. Zeros are its initializer on Linux.
  integer(int64), target :: mutex(8) = 0

contains

  !> The only stake in a new handle.
  recursive function first_stake(handle, release) result(new)
    type(c_ptr), intent(in) :: handle
    procedure(releaser) :: release
    type(stake) :: new
    integer(c_int) :: ignored
    ignored = lock(c_loc(mutex))
    call take_cell(new%shared)
    call take_cell(new%own)
    ignored = unlock(c_loc(mutex))
    new%shared%of%stakes = 1
    new%shared%of%handle = handle
    new%shared%of%release => release
  end function first_stake

  !> One more stake in a handle. If the handle is gone, the stake is as out of date as the lease.
  recursive function new_stake(shared) result(new)
    type(lease), intent(in) :: shared
    type(stake) :: new
    integer(c_int) :: ignored
    new%shared = shared
    ignored = lock(c_loc(mutex))
    if (is_current(shared)) then
      shared%of%stakes = shared%of%stakes + 1
      call take_cell(new%own)
    end if
    ignored = unlock(c_loc(mutex))
  end function new_stake

  !> Makes `drop(leader)` drop `follower` too, in place of any earlier follower.
  recursive subroutine drop_with(leader, follower)
    type(stake), intent(in) :: leader, follower
    integer(c_int) :: ignored
    ignored = lock(c_loc(mutex))
    if (is_current(leader%own)) leader%own%of%follower = follower
    ignored = unlock(c_loc(mutex))
  end subroutine drop_with

  !> Drops a stake, unless that has been done, and then its follower. The last stake in a handle
  !> releases it.
  recursive subroutine drop(first)
    type(stake), intent(in) :: first
    procedure(releaser), pointer :: release
    type(stake) :: this, next
    type(c_ptr) :: handle
    integer(c_int) :: ignored
    this = first
    do while (associated(this%own%of))
      nullify (release)
      handle = c_null_ptr
      next = stake()
      ignored = lock(c_loc(mutex))
      if (is_current(this%own)) then
        next = this%own%of%follower
        call return_cell(this%own%of)
        this%shared%of%stakes = this%shared%of%stakes - 1
        if (this%shared%of%stakes == 0) then
          handle = this%shared%of%handle
          release => this%shared%of%release
          call return_cell(this%shared%of)
        end if
      end if
      ignored = unlock(c_loc(mutex))
      if (associated(release)) call release(handle)
      this = next
    end do
  end subroutine drop

  !> NULL if the lease is empty or out of date.
  pure recursive type(c_ptr) function leased_handle(self)
    type(lease), intent(in) :: self
    leased_handle = c_null_ptr
    if (is_current(self)) leased_handle = self%of%handle
  end function leased_handle

  pure recursive logical function is_same(a, b)
    type(lease), intent(in) :: a, b
    is_same = associated(a%of, b%of) .or. .not. (associated(a%of) .or. associated(b%of))
    is_same = is_same .and. a%generation == b%generation
  end function is_same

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
    returned%follower = stake()
    returned%next_free => free_cells
    free_cells => returned
  end subroutine return_cell

end module tensorx_cells
