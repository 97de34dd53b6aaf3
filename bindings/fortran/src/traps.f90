!> A host built with `-ffpe-trap` stops at any invalid operation, but a sound model computes some on
!> purpose, as in `where(x > 0, log(x), 0)`. So the traps are off while a model runs.
!>
!> `ieee_exceptions` would save and restore the whole state in every call, traps or not.
module tensorx_traps
  use, intrinsic :: iso_c_binding, only: c_int, c_int64_t
  implicit none (type, external)
  private
  public :: pause_traps, paused_traps, resume_traps

  type :: paused_traps
    private
    logical :: were_on
    !> Room for a `fenv_t`.
    integer(c_int64_t) :: state(8)
  end type paused_traps

  interface
    function fegetexcept() bind(c, name="fegetexcept")
      import
      implicit none (type, external)
      integer(c_int) :: fegetexcept
    end function fegetexcept

    function feholdexcept(state) bind(c, name="feholdexcept")
      import
      implicit none (type, external)
      integer(c_int64_t), intent(out) :: state(8)
      integer(c_int) :: feholdexcept
    end function feholdexcept

    function fesetenv(state) bind(c, name="fesetenv")
      import
      implicit none (type, external)
      integer(c_int64_t), intent(in) :: state(8)
      integer(c_int) :: fesetenv
    end function fesetenv
  end interface

contains

  recursive subroutine pause_traps(traps)
    type(paused_traps), intent(out) :: traps
    traps%were_on = fegetexcept() > 0
    if (traps%were_on) traps%were_on = feholdexcept(traps%state) == 0
  end subroutine pause_traps

  recursive subroutine resume_traps(traps)
    type(paused_traps), intent(in) :: traps
    integer(c_int) :: ignored
    if (traps%were_on) ignored = fesetenv(traps%state)
  end subroutine resume_traps

end module tensorx_traps
