!> A Fortran subroutine as an operator, with a backward pass.
module tensorx_kernels
  use, intrinsic :: iso_c_binding, only: c_char, c_f_pointer, c_funloc, c_int32_t, c_loc, &
      c_null_char, c_null_funptr, c_ptr, c_size_t, c_sizeof
  use, intrinsic :: iso_fortran_env, only: int64, real64
  use tensorx_constants, only: TX_ERR_CALLBACK, TX_KIND_BOOL, TX_KIND_FLOAT, TX_KIND_INT, &
      TX_KIND_TENSOR, TX_OK, TX_ORDER_COLUMN_MAJOR, TX_ORDER_ROW_MAJOR
  use tensorx_c, only: c_tx_define_operator, tx_operator_definition, tx_value
  use tensorx_errors, only: decimal, is_true, refuse, report
  use tensorx_tensors, only: take, tx_tensor
  use tensorx_lists, only: retained
  implicit none (type, external)
  private
  public :: tx_define_operator, tx_kernel, tx_kernel_arguments

  !> The schema's arguments, whose tensors are read-only, and then the outputs to fill. A backward
  !> kernel gets the arguments, each result's gradient, and then each tensor's gradient to fill.
  type :: tx_kernel_arguments
    !> By position. One is not set where the argument is no tensor.
    type(tx_tensor), allocatable :: tensors(:)
    type(tx_value), pointer, private :: values(:) => null()
    character(:), allocatable, private :: failure
  contains
    procedure :: real => real_argument
    procedure :: integer => integer_argument
    procedure :: fail
  end type tx_kernel_arguments

  abstract interface
    !> It may run on any thread, and on several at once.
    subroutine tx_kernel(args)
      import
      implicit none (type, external)
      type(tx_kernel_arguments), intent(inout) :: args
    end subroutine tx_kernel
  end interface

  type :: kernel_pair
    procedure(tx_kernel), pointer, nopass :: forward => null(), backward => null()
  end type kernel_pair

contains

  !> Defines an operator for `tx_call` and for models, as C's `tx_define_operator` does. Its
  !> tensors are in Fortran's order, or row-major with `reverse_axes`. Set `keeps_tensors` if a
  !> kernel keeps one after it returns: under JAX it then works on copies.
  recursive subroutine tx_define_operator(schema, kernel, shapes, backward, dtypes, reverse_axes, &
      keeps_tensors, stat, errmsg)
    character(*), intent(in) :: schema, shapes
    procedure(tx_kernel) :: kernel
    procedure(tx_kernel), optional :: backward
    character(*), intent(in), optional :: dtypes
    logical, intent(in), optional :: reverse_axes, keeps_tensors
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:, c_char), allocatable, target :: c_schema, c_shapes, c_dtypes
    type(tx_operator_definition), target :: definition
    type(kernel_pair), pointer :: pair
    integer :: status
    allocate (pair)
    pair%forward => kernel
    c_schema = trim(schema) // c_null_char
    c_shapes = trim(shapes) // c_null_char
    definition = transfer(repeat(c_null_char, c_sizeof(definition)), definition)
    definition%size = c_sizeof(definition)
    definition%schema = c_loc(c_schema)
    definition%shapes = c_loc(c_shapes)
    definition%kernel = c_funloc(run_forward)
    definition%order = merge(TX_ORDER_ROW_MAJOR, TX_ORDER_COLUMN_MAJOR, is_true(reverse_axes))
    definition%keeps_tensors = merge(1, 0, is_true(keeps_tensors))
    if (present(dtypes)) then
      c_dtypes = trim(dtypes) // c_null_char
      definition%dtypes = c_loc(c_dtypes)
    end if
    if (present(backward)) then
      pair%backward => backward
      definition%backward = c_funloc(run_backward)
    end if
    status = c_tx_define_operator(c_loc(definition), c_null_funptr, c_loc(pair))
    if (status /= TX_OK) deallocate (pair)
    call report(status, stat, errmsg)
  end subroutine tx_define_operator

  recursive integer(c_int32_t) function run_forward(context, values, count) bind(c, name="")
    type(c_ptr), value :: context, values
    integer(c_size_t), value :: count
    type(kernel_pair), pointer :: pair
    call c_f_pointer(context, pair)
    run_forward = run(pair%forward, values, count)
  end function run_forward

  recursive integer(c_int32_t) function run_backward(context, values, count) bind(c, name="")
    type(c_ptr), value :: context, values
    integer(c_size_t), value :: count
    type(kernel_pair), pointer :: pair
    call c_f_pointer(context, pair)
    run_backward = run(pair%backward, values, count)
  end function run_backward

  recursive integer function run(kernel, values, count) result(status)
    procedure(tx_kernel) :: kernel
    type(c_ptr), intent(in) :: values
    integer(c_size_t), intent(in) :: count
    type(tx_kernel_arguments) :: args
    integer(c_size_t) :: k
    call c_f_pointer(values, args%values, [count])
    allocate (args%tensors(count))
    do k = 1, count
      if (args%values(k)%kind /= TX_KIND_TENSOR) cycle
      call take(args%tensors(k), retained(args%values(k)%tensor))
    end do
    call kernel(args)
    status = TX_OK
    if (allocated(args%failure)) call refuse(status, TX_ERR_CALLBACK, args%failure)
  end function run

  !> Makes the operator fail with this message, once the kernel returns.
  recursive subroutine fail(self, message)
    class(tx_kernel_arguments), intent(inout) :: self
    character(*), intent(in) :: message
    if (.not. allocated(self%failure)) self%failure = trim(message)
  end subroutine fail

  !> The `float` or `int` at `position`. If it is neither, the operator fails.
  recursive real(real64) function real_argument(self, position)
    class(tx_kernel_arguments), intent(inout) :: self
    integer, intent(in) :: position
    if (kind_at(self, position) == TX_KIND_FLOAT) then
      real_argument = self%values(position)%real
    else
      real_argument = real(self%integer(position), real64)
    end if
  end function real_argument

  !> The `int` at `position`, or a `bool` as 0 or 1. If it is neither, the operator fails.
  recursive integer(int64) function integer_argument(self, position)
    class(tx_kernel_arguments), intent(inout) :: self
    integer, intent(in) :: position
    integer_argument = 0
    if (any(kind_at(self, position) == [TX_KIND_INT, TX_KIND_BOOL])) then
      integer_argument = self%values(position)%integer
    else
      call self%fail("the kernel has no such number as its argument " // decimal(position))
    end if
  end function integer_argument

  pure recursive integer function kind_at(self, position)
    class(tx_kernel_arguments), intent(in) :: self
    integer, intent(in) :: position
    kind_at = -1
    if (position >= 1 .and. position <= size(self%values)) kind_at = self%values(position)%kind
  end function kind_at

end module tensorx_kernels
