!> The allocatable part of a variable, which has its stakes and drops them when it is finalized.
!>
!> A *claim* is polymorphic, so that `copy_claim` can make gfortran's copies of it owners too. But
!> gfortran leaves the type of a polymorphic value undefined in a thread's `private` copy, and would
!> crash on freeing it. So a claim is inside a *sleeve*, whose own type is fixed, and whose
!> finalizer runs first and repairs the claim's.
module tensorx_claims
  use, intrinsic :: iso_c_binding, only: c_associated, c_f_pointer, c_funloc, c_int, c_loc, &
      c_null_ptr, c_ptr
  use, intrinsic :: iso_fortran_env, only: compiler_version, int64
  use tensorx_libc, only: run_once
  use tensorx_cells, only: drop, new_stake, stake
  use tensorx_copying, only: IS_GFORTRAN, hook_copies, is_hooked, is_stamped, make_table, set_stamp
  implicit none (type, external)
  private
  public :: is_freed, is_owner, make_owner, sleeve

  !> An arbitrary number, which other data is unlikely to have.
  integer(int64), parameter :: DEFINED = 8387231305922470721_int64

  type :: claim
    !> The claim's own address. A copy with another address owns nothing. It comes first, where
    !> `free` overwrites it.
    type(c_ptr) :: home = c_null_ptr
    !> Where the variable was when it got its value.
    type(c_ptr) :: seat = c_null_ptr
    type(stake) :: current = stake()
    !> The variable's value before, if an assignment between arrays may still need it.
    type(stake) :: previous = stake()
    !> Anything else in a thread's `private` copy, or once the stakes are dropped.
    integer(int64) :: mark = DEFINED
  end type claim

  !> `tensorx_copying` knows the order of its components.
  type :: sleeve
    !> Room for what the allocator writes, since gfortran may copy a sleeve that it has freed.
    type(c_ptr) :: spare(4)
    class(claim), allocatable :: claim
    !> It is never allocated.
    integer, allocatable :: stamp(:)
  contains
    final :: give_up
  end type sleeve

  !> A `pthread_once_t`, for `prepare_hook`.
  integer(c_int), target :: hook_state = 0

contains

  !> Gives a sleeve that is not an owner a claim of its own, with no stakes.
  recursive subroutine make_owner(self)
    type(sleeve), intent(inout), target :: self
    integer(c_int) :: ignored
    if (IS_GFORTRAN) ignored = run_once(c_loc(hook_state), c_funloc(prepare_hook))
    if (.not. allocated(self%claim)) allocate (self%claim)
    call hook_copies(c_loc(self))
    call set_stamp(c_loc(self), .true.)
    call start(self%claim, stake())
  end subroutine make_owner

  recursive subroutine start(self, current)
    type(claim), intent(out), target :: self
    type(stake), intent(in) :: current
    self%home = c_loc(self)
    self%current = current
  end subroutine start

  !> For a few constructs, gfortran goes on using a sleeve after it has freed it.
  recursive logical function is_freed(self)
    type(sleeve), intent(in), target :: self
    is_freed = .not. is_stamped(c_loc(self))
  end function is_freed

  !> Whether the stakes in a sleeve that is not freed are its own.
  recursive logical function is_owner(self)
    type(sleeve), intent(in), target :: self
    is_owner = is_hooked(c_loc(self))
    if (is_owner) is_owner = allocated(self%claim)
    if (is_owner) is_owner = is_at_home(self%claim)
  end function is_owner

  pure recursive logical function is_at_home(self)
    type(claim), intent(in), target :: self
    is_at_home = self%mark == DEFINED .and. c_associated(self%home, c_loc(self))
  end function is_at_home

  recursive subroutine copy_claim(from, to) bind(c, name="")
    type(c_ptr), value :: from, to
    type(claim), pointer :: original, copy
    type(stake) :: new
    call c_f_pointer(from, original)
    call c_f_pointer(to, copy)
    if (original%mark == DEFINED) new = new_stake(original%current%shared)
    call start(copy, new)
  end subroutine copy_claim

  !> It is elemental, since gfortran 12 may hand a scalar finalizer a descriptor for its argument.
  impure elemental subroutine give_up(self)
    type(sleeve), intent(inout), target :: self
    if (is_freed(self)) error stop "tensorx: gfortran is about to free a tensor that is not " // &
        "there; on tensors and on types that have them, avoid `merge`, `transpose`, `where`, " // &
        "`associate`, `ps = ps(k)`, and array functions of a constructor, such as `reshape`"
    if (is_owner(self)) then
      self%claim%mark = 0
      call drop(self%claim%previous)
      call drop(self%claim%current)
    else
      call hook_copies(c_loc(self))
    end if
    call set_stamp(c_loc(self), .false.)
  end subroutine give_up

  !> Makes the hook and tries it on a copy, before any variable relies on it.
  subroutine prepare_hook() bind(c, name="")
    type :: variable
      type(sleeve), allocatable :: held
    end type variable
    type(variable), target :: original, copy
    logical :: works
    allocate (original%held)
    allocate (original%held%claim)
    call start(original%held%claim, stake())
    works = make_table(c_loc(original%held), original%held%claim%home, &
        storage_size(original%held%claim) / 8, copy_claim)
    if (works) then
      call hook_copies(c_loc(original%held))
      call set_stamp(c_loc(original%held), .true.)
      works = .not. allocated(original%held%stamp)
    end if
    if (works) then
      copy = original
      works = .not. is_freed(copy%held)
    end if
    if (works) works = is_owner(copy%held)
    if (.not. works) error stop "tensorx: " // compiler_version() // " does not copy objects " // &
        "as this module expects; use gfortran 12 or 15, or a newer tensorx"
  end subroutine prepare_hook

end module tensorx_claims
