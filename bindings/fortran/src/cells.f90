!> The owners of each handle, counted in a way that a stale copy cannot upset.
!>
!> A *cell* is a small record that is reused but never freed. Each reuse raises its generation. A
!> *lease* names one generation of one cell, so it can be copied freely, and can always tell whether
!> it is out of date.
!>
!> All the cells of a handle come from one *pool*, which the thread that made the handle picks. So
!> threads that work on their own handles seldom take the same lock.
module tensorx_cells
  use, intrinsic :: iso_c_binding, only: c_int, c_intptr_t, c_loc, c_null_ptr, c_ptr
  use, intrinsic :: iso_fortran_env, only: int64
  use tensorx_libc, only: lock, this_thread, unlock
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
    type(stake) :: follower = stake()
    type(cell), pointer :: next_free => null()
    !> The number of its pool, which never changes.
    integer :: pool = 0
  end type cell

  type :: cell_pool
    !> A `pthread_mutex_t`, over the free cells and the counts of the others. Zeros are its
    !> initializer on Linux. The spare words keep the pools in different cache lines.
    integer(int64) :: mutex(15) = 0
    type(cell), pointer :: free_cells => null()
  end type cell_pool

  !> A prime, so threads whose addresses are evenly spaced get different pools.
  integer(c_intptr_t), parameter :: POOL_COUNT = 251
  type(cell_pool), target :: pools(0:POOL_COUNT - 1)

contains

  !> The only stake in a new handle.
  recursive function first_stake(handle, release) result(new)
    type(c_ptr), intent(in) :: handle
    procedure(releaser) :: release
    type(stake) :: new
    integer :: pool
    pool = int(modulo(this_thread(), POOL_COUNT))
    call lock_pool(pool)
    call take_cell(pool, new%shared)
    call take_cell(pool, new%own)
    call unlock_pool(pool)
    new%shared%of%stakes = 1
    new%shared%of%handle = handle
    new%shared%of%release => release
  end function first_stake

  !> One more stake in a handle. If the handle is gone, the stake is as out of date as the lease.
  recursive function new_stake(shared) result(new)
    type(lease), intent(in) :: shared
    type(stake) :: new
    new%shared = shared
    if (.not. associated(shared%of)) return
    call lock_pool(shared%of%pool)
    if (is_current(shared)) then
      shared%of%stakes = shared%of%stakes + 1
      call take_cell(shared%of%pool, new%own)
    end if
    call unlock_pool(shared%of%pool)
  end function new_stake

  !> Makes `drop(leader)` drop `follower` too, in place of any earlier follower.
  recursive subroutine drop_with(leader, follower)
    type(stake), intent(in) :: leader, follower
    if (.not. associated(leader%own%of)) return
    call lock_pool(leader%own%of%pool)
    if (is_current(leader%own)) leader%own%of%follower = follower
    call unlock_pool(leader%own%of%pool)
  end subroutine drop_with

  !> Drops a stake, unless that has been done, and then its follower. The last stake in a handle
  !> releases it.
  recursive subroutine drop(first)
    type(stake), intent(in) :: first
    procedure(releaser), pointer :: release
    type(stake) :: this, next
    type(c_ptr) :: handle
    this = first
    do while (associated(this%own%of))
      nullify (release)
      handle = c_null_ptr
      next = stake()
      call lock_pool(this%own%of%pool)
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
      call unlock_pool(this%own%of%pool)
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

  recursive subroutine lock_pool(pool)
    integer, value :: pool
    integer(c_int) :: ignored
    ignored = lock(c_loc(pools(pool)%mutex))
  end subroutine lock_pool

  recursive subroutine unlock_pool(pool)
    integer, value :: pool
    integer(c_int) :: ignored
    ignored = unlock(c_loc(pools(pool)%mutex))
  end subroutine unlock_pool

  recursive subroutine take_cell(pool, taken)
    integer, value :: pool
    type(lease), intent(out) :: taken
    taken%of => pools(pool)%free_cells
    if (.not. associated(taken%of)) allocate (taken%of, source=cell(pool=pool))
    taken%generation = taken%of%generation
    pools(pool)%free_cells => taken%of%next_free
  end subroutine take_cell

  recursive subroutine return_cell(returned)
    type(cell), intent(in), pointer :: returned
    returned%generation = returned%generation + 1
    returned%follower = stake()
    returned%next_free => pools(returned%pool)%free_cells
    pools(returned%pool)%free_cells => returned
  end subroutine return_cell

end module tensorx_cells
