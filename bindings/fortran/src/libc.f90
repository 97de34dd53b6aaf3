!> The functions of the C library that several of our modules call.
module tensorx_libc
  use, intrinsic :: iso_c_binding, only: c_int, c_ptr, c_size_t
  implicit none (type, external)
  private
  public :: lock, memmove, try_lock, unlock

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

    function memmove(to, from, bytes) bind(c, name="memmove")
      import
      implicit none (type, external)
      type(c_ptr), value :: to, from
      integer(c_size_t), value :: bytes
      type(c_ptr) :: memmove
    end function memmove
  end interface

end module tensorx_libc
