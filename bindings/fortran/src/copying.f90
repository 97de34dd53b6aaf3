!> A hook on the copies that gfortran makes by itself: for `source=`, in a constructor, and in an
!> assignment of a type that has a tensor. Fortran itself has no such hook. All that we assume about
!> gfortran's ABI is here, and with another compiler this module does nothing.
!>
!> gfortran stores a polymorphic allocatable as two addresses, those of its value and of a table
!> that describes its type, and copies the value with a procedure from that table. So a value that
!> is given a table of ours is copied by a procedure of ours. gfortran's own tables never change.
!>
!> Each `place` is the address of a `sleeve` of `tensorx_claims`, which has such an allocatable.
module tensorx_copying
  use, intrinsic :: iso_c_binding, only: c_associated, c_f_pointer, c_funloc, c_funptr, c_int, &
      c_loc, c_null_funptr, c_null_ptr, c_ptr, c_size_t
  use, intrinsic :: iso_fortran_env, only: compiler_version
  implicit none (type, external)
  private
  public :: IS_GFORTRAN, hook_copies, is_hooked, is_stamped, make_table, set_stamp

  logical, parameter :: IS_GFORTRAN = index(compiler_version(), "GCC") == 1

  !> Positions in a sleeve. The stamp is the offset in the descriptor of its unallocated array.
  integer, parameter :: VALUE_WORD = 5, TABLE_WORD = 6, STAMP_WORD = 8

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

contains

  !> Makes our table, with `copy` in it, from that of a value that is at `address` and has `bytes`.
  !> It is false if gfortran's layout is not the one described here.
  logical function make_table(place, address, bytes, copy) result(is_made)
    type(c_ptr), value :: place, address
    integer, value :: bytes
    procedure(copier) :: copy
    type(type_table), pointer :: original
    is_made = c_associated(word_of(place, VALUE_WORD), address)
    if (.not. is_made) return
    call c_f_pointer(word_of(place, TABLE_WORD), original)
    is_made = original%bytes == bytes .and. c_associated(original%copy) .and. &
        .not. c_associated(original%parent)
    if (.not. is_made) return
    table = original
    table%copy = c_funloc(copy)
  end function make_table

  !> Gives our table to the value, and so to its copies too.
  recursive subroutine hook_copies(place)
    type(c_ptr), value :: place
    if (IS_GFORTRAN) call set_word(place, TABLE_WORD, c_loc(table))
  end subroutine hook_copies

  recursive logical function is_hooked(place)
    type(c_ptr), value :: place
    is_hooked = .true.
    if (IS_GFORTRAN) is_hooked = c_associated(word_of(place, TABLE_WORD), c_loc(table))
  end function is_hooked

  !> A *stamp* tells a sleeve from freed memory. Every kind of copy keeps it, since an array's
  !> descriptor is the only data that gfortran puts in a thread's `private` copy.
  recursive subroutine set_stamp(place, is_alive)
    type(c_ptr), value :: place
    logical, value :: is_alive
    if (IS_GFORTRAN) call set_word(place, STAMP_WORD, merge(stamp(), c_null_ptr, is_alive))
  end subroutine set_stamp

  recursive logical function is_stamped(place)
    type(c_ptr), value :: place
    is_stamped = .true.
    if (IS_GFORTRAN) is_stamped = c_associated(word_of(place, STAMP_WORD), stamp())
  end function is_stamped

  !> An arbitrary word, which other data is unlikely to have.
  pure recursive type(c_ptr) function stamp()
    stamp = transfer(7021235443034515316_c_size_t, c_null_ptr)
  end function stamp

  !> GCC lets a `c_ptr` alias a pointer of any type.
  recursive type(c_ptr) function word_of(place, which)
    type(c_ptr), value :: place
    integer, value :: which
    type(c_ptr), pointer :: words(:)
    call c_f_pointer(place, words, [STAMP_WORD])
    word_of = words(which)
  end function word_of

  recursive subroutine set_word(place, which, word)
    type(c_ptr), value :: place, word
    integer, value :: which
    type(c_ptr), pointer :: words(:)
    call c_f_pointer(place, words, [STAMP_WORD])
    words(which) = word
  end subroutine set_word

end module tensorx_copying
