!> The functions of the C library that our modules call for threads and for raw memory.
module tensorx_libc
  use, intrinsic :: iso_c_binding, only: c_funptr, c_int, c_intptr_t, c_ptr, c_size_t
  implicit none (type, external)
  private
  public :: lock, memmove, run_once, this_thread, try_lock, unlock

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

    function run_once(state, action) bind(c, name="pthread_once")
      import
      implicit none (type, external)
      type(c_ptr), value :: state
      type(c_funptr), value :: action
      integer(c_int) :: run_once
    end function run_once

    function this_thread() bind(c, name="pthread_self")
      import
      implicit none (type, external)
      integer(c_intptr_t) :: this_thread
    end function this_thread

    function memmove(to, from, bytes) bind(c, name="memmove")
      import
      implicit none (type, external)
      type(c_ptr), value :: to, from
      integer(c_size_t), value :: bytes
      type(c_ptr) :: memmove
    end function memmove
  end interface

end module tensorx_libc
