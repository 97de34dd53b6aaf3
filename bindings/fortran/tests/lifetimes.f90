module columns
  use tensorx, only: tx_tensor
  implicit none (type, external)
  private
  public :: column

  !> A user's type with an assignment of its own.
  type :: column
    type(tx_tensor) :: state
  contains
    procedure, private :: assign
    generic :: assignment(=) => assign
  end type column

contains

  impure elemental subroutine assign(to, from)
    class(column), intent(inout) :: to
    type(column), intent(in) :: from
    to%state = from%state
  end subroutine assign

end module columns

!> Each way to make, copy and drop a tensor. None needs libtorch, so valgrind can watch them.
program lifetimes
  use checks, only: check, check_refused, message, stat
  use columns, only: column
  use tensorx
  implicit none (type, external)

  type :: pair
    type(tx_tensor) :: one, several(2)
    type(tx_list) :: list
  end type pair

  type :: bag
    type(tx_tensor), allocatable :: items(:)
  end type bag

  integer :: scenario

  do scenario = 1, 21
    call play(scenario)
    if (tx_live_tensor_count() /= 0) print *, "scenario", scenario, "kept", tx_live_tensor_count()
  end do
  print *, "done"

contains

  subroutine play(scenario)
    integer, intent(in) :: scenario
    type(tx_tensor) :: a, b, v(2), grid(2, 2)
    type(tx_tensor), allocatable :: copy, many(:)
    type(tx_list) :: list, other
    type(tx_weights) :: weights, more
    type(pair) :: p, q
    type(column) :: row(3)
    type(bag) :: full, twin
    integer :: k
    a = tx_tensor(1)
    b = tx_tensor(2)
    v(1) = tx_tensor(3)
    v(2) = tx_tensor(4)
    select case (scenario)
    case (1)
      do k = 1, 100
        a = plus(plus(a, b), tx_copy(tx_tensor(-1)))
      end do
      call check(of(a) == 101 .and. tx_live_tensor_count() == 4, "temporaries go at once")
    case (2)
      a = a
      v = v
      v(1) = v(1)
      call check(of(a) == 1 .and. of(v(1)) == 3, "self-assignment")
    case (3)
      b = a
      call a%release()
      call a%release()
      call check(of(b) == 1 .and. .not. a%is_set(), "assignment outlives its source")
      b = a
      call check(.not. b%is_set(), "assigning what is not set")
    case (4)
      v = v(2:1:-1)
      call check(of(v(1)) == 4 .and. of(v(2)) == 3, "a reversal")
      do k = 1, 4
        v = v(2:1:-1)
        call check(of(v(1)) == 4 - mod(k, 2), "another")
      end do
      call check(tx_live_tensor_count() == 4, "reversals keep nothing else")
      v = [v(2), v(1)]
      call check(of(v(1)) == 3 .and. of(v(2)) == 4, "a constructor of variables")
    case (5)
      grid = plus(a, b)
      grid(:, 1) = v
      call check(of(grid(2, 1)) == 4 .and. of(grid(2, 2)) == 3, "arrays")
    case (6)
      p%one = plus(a, b)
      p%several = v
      p%list = tx_list(b)
      q = p
      p%one = a
      p%several = a
      call p%list%release()
      call v(2)%release()
      call check(of(q%one) == 3 .and. of(q%several(2)) == 4 .and. q%list%size() == 1, "components")
    case (7)
      call make(a, many)
      call make(a, many)
      call check(of(a) == 7 .and. of(many(2)) == 8, "intent(out)")
    case (8)
      allocate (copy, source=a)
      call check(of(copy) == 1, "source=")
      b = copy
      deallocate (copy)
      call a%release()
      call check(of(b) == 1, "assignment from such a copy owns")
    case (9)
      allocate (copy, source=a)
      allocate (many, source=v)
      p = pair(b, v, tx_list(a))
      call a%release()
      call b%release()
      v = tx_tensor(5)
      call check(of(copy) == 1 .and. of(many(2)) == 4, "a copy by source= outlives its original")
      call check(of(p%one) == 2 .and. of(p%several(1)) == 3, "so does one by a constructor")
    case (10)
      allocate (full%items(2))
      full%items = v
      twin = full
      call move_alloc(full%items, many)
      call v(1)%release()
      call check(of(many(1)) == 3, "move_alloc")
      deallocate (many)
      call check(of(twin%items(1)) == 3, "an allocatable component")
    case (11)
      list = tx_list(plus(a, b), a, tx_copy(b))
      other = list
      call list%append(plus(b, b))
      list = list
      call check(list%size() == 4 .and. other%size() == 3 .and. of(list%at(4)) == 4, "lists")
      list = tx_list(v)
      a = list%at(3, stat, message)
      call check_refused(TX_ERR_INDEX, "is 3, and must be from 1 to 2")
    case (12)
      call weights%set("a", plus(a, b))
      more = weights
      call weights%set("b", b)
      call weights%set("a", weights%get("b"))
      call check(of(weights%get("a")) == 2 .and. of(more%get("a")) == 3, "weights")
      call weights%save("saved.safetensors")
      call more%load("saved.safetensors")
      call check(more%size() == 2 .and. of(more%get("b")) == 2, "a file")
    case (13)
      do while (of(plus(a, b)) < 20)
        if (of(tx_copy(a)) > 0) a = plus(a, b)
      end do
    case (14)
      block
        type(tx_tensor) :: inner
        inner = plus(a, b)
        a = inner
      end block
      call check(of(a) == 3, "a block")
    case (15)
      a = twice(plus(a, b))
      call check(of(a) == 6, "a result that is used twice")
    case (16)
      call overlaps()
    case (17)
      do k = 1, 3
        row(k)%state = tx_tensor(k)
      end do
      row(2:) = row(:2)
      row = row(3:1:-1)
      row(3) = row(1)
      call check(all([(of(row(k)%state), k=1, 3)] == [2, 1, 2]), "a type with its own assignment")
    case (18)
      call overlapping_types()
    case (19)
      p%one = tx_tensor(5)
      call copy_pair(p, q)
      p = pair_of(6)
      call check(of(q%one) == 5 .and. of(p%one) == 6, "a copy outlives the call that made it")
    case (20)
      v([2, 1]) = v
      call check(of(v(1)) == 4 .and. of(v(2)) == 3, "a vector subscript on the left")
      v = v(2)
      call check(of(v(1)) == 3 .and. of(v(2)) == 3, "an element to the whole array")
    case default
      call a%release()
      b = tx_copy(a, stat, message)
      call check_refused(TX_ERR_INVALID_ARGUMENT, "tx_copy: t has no value")
      call check(.not. b%is_set(), "a failed result")
    end select
  end subroutine play

  !> Each assignment between sections of one array, beside the same on integers. 0 is not set.
  subroutine overlaps()
    type(tx_tensor) :: v(4)
    integer :: n(4), step, k
    n = 0
    do step = 1, 150
      select case (mod(step / 5, 6))
      case (0)
        v(2:) = v(:3)
        n(2:) = n(:3)
      case (1)
        v = [v(2:), v(1)]
        n = [n(2:), n(1)]
      case (2)
        v = v(4:1:-1)
        n = n(4:1:-1)
      case (3)
        v(:3) = v(2:)
        n(:3) = n(2:)
      case (4)
        v = v([3, 3, 4, 1])
        n = n([3, 3, 4, 1])
      case default
        v(:2) = [v(2), v(1)]
        n(:2) = [n(2), n(1)]
      end select
      do k = 1, 4
        call check(v(k)%is_set() .eqv. n(k) /= 0, "an element that is not set")
        if (n(k) /= 0) call check(of(v(k)) == n(k), "an overlapping assignment")
      end do
      k = 1 + mod(step / 7, 4)
      v(k) = tx_tensor(step)
      n(k) = step
      if (mod(step, 3) == 0) then
        call v(5 - k)%release()
        n(5 - k) = 0
      end if
      call check(tx_live_tensor_count() <= 4 + 2 * size(v), "an element keeps one more at most")
    end do
  end subroutine overlaps

  !> The same for a user's type that has tensors, and no assignment of its own.
  subroutine overlapping_types()
    type(pair) :: ps(4)
    integer :: n(4), step, k
    n = 0
    do step = 0, 24
      k = 1 + mod(step, 4)
      ps(k)%one = tx_tensor(step + 1)
      n(k) = step + 1
      select case (mod(step, 5))
      case (0)
        ps(2:) = ps(:3)
        n(2:) = n(:3)
      case (1)
        ps(:3) = ps(2:)
        n(:3) = n(2:)
      case (2)
        ps = ps(4:1:-1)
        n = n(4:1:-1)
      case (3)
        ps([3, 1, 4, 2]) = ps
        n([3, 1, 4, 2]) = n
      case default
        ps = cshift(ps, 1)
        n = cshift(n, 1)
      end select
      do k = 1, 4
        call check(ps(k)%one%is_set() .eqv. n(k) /= 0, "a component that is not set")
        if (n(k) /= 0) call check(of(ps(k)%one) == n(k), "overlapping sections of a type")
      end do
    end do
  end subroutine overlapping_types

  subroutine copy_pair(from, to)
    type(pair), intent(in) :: from
    type(pair), intent(inout) :: to
    to = from
  end subroutine copy_pair

  function pair_of(n) result(made)
    integer, intent(in) :: n
    type(pair) :: made
    made%one = tx_tensor(n)
  end function pair_of

  integer function of(t)
    type(tx_tensor), intent(in) :: t
    call t%get(of)
  end function of

  function plus(x, y) result(z)
    type(tx_tensor), intent(in) :: x, y
    type(tx_tensor) :: z
    z = tx_tensor(of(x) + of(y))
  end function plus

  function twice(x) result(z)
    type(tx_tensor), intent(in) :: x
    type(tx_tensor) :: z
    type(tx_list) :: both
    both = tx_list([x, x])
    z = plus(x, both%at(2))
  end function twice

  subroutine make(one, several)
    type(tx_tensor), intent(out) :: one
    type(tx_tensor), allocatable, intent(out) :: several(:)
    one = tx_tensor(7)
    allocate (several(2))
    several = tx_tensor(8)
  end subroutine make

end program lifetimes
