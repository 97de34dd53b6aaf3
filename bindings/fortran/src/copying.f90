!> A hook on the copies that gfortran makes by itself: for `source=`, in a constructor, and in an
!> assignment of a type that has a tensor. Fortran itself has no such hook.
!>
!> gfortran stores a polymorphic allocatable as two addresses, those of its value and of a table
!> that describes its type, and copies the value with a procedure from that table. So a value that
!> is given a table of ours is copied by a procedure of ours. gfortran's own tables never change.
module tensorx_copying
  use, intrinsic :: iso_c_binding, only: c_f_pointer, c_funloc, c_funptr, c_int, c_loc, &
      c_null_funptr, c_null_ptr, c_ptr, c_size_t, c_sizeof
  use, intrinsic :: iso_fortran_env, only: compiler_version, int64
  use tensorx_libc, only: lock, memmove, unlock
  implicit none (type, external)
  private
  public :: IS_GFORTRAN, hook_copies

  logical, parameter :: IS_GFORTRAN = index(compiler_version(), "GCC") == 1

  abstract interface
    !> `to` is new memory, with nothing in it.
    subroutine copier(from, to) bind(c)
      import
      implicit none (type, external)
      type(c_ptr), value :: from, to
    end subroutine copier
  end interface

  !> gfortran's table. Its layout is part of that compiler's ABI.
  type, bind(c) :: type_table
    integer(c_int) :: hash = 0
    integer(c_size_t) :: bytes = 0
    type(c_ptr) :: parent = c_null_ptr, default_value = c_null_ptr
    type(c_funptr) :: copy = c_null_funptr, finalize = c_null_funptr, free = c_null_funptr
  end type type_table

  type(type_table), target :: table
  !> A `pthread_mutex_t`, over the filling of `table`.
  integer(int64), target :: mutex(8) = 0

contains

  !> Makes gfortran call `copy` for the newly allocated polymorphic scalar at `place`, and for its
  !> copies. Every call must be for the same type, whose size is `bytes`. With another compiler, or
  !> a table that is not as expected, nothing changes.
  recursive subroutine hook_copies(place, bytes, copy)
    type(c_ptr), intent(in) :: place
    integer, intent(in) :: bytes
    procedure(copier) :: copy
    type(c_ptr), target :: words(2)
    type(type_table), pointer :: original
    type(c_ptr) :: moved
    integer(c_int) :: ignored
    if (.not. IS_GFORTRAN) return
    ! A pointer to the two words would break the compiler's rules for aliasing.
    moved = memmove(c_loc(words), place, c_sizeof(words))
    call c_f_pointer(words(2), original)
    if (original%bytes /= bytes) return
    ignored = lock(c_loc(mutex))
    if (table%bytes == 0) then
      table = original
      table%copy = c_funloc(copy)
    end if
    ignored = unlock(c_loc(mutex))
    words(2) = c_loc(table)
    moved = memmove(place, c_loc(words), c_sizeof(words))
  end subroutine hook_copies

end module tensorx_copying
