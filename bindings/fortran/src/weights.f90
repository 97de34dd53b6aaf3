!> Tensors by name: those of a file, or the state of a model or an optimizer.
module tensorx_weights
  use, intrinsic :: iso_c_binding, only: c_char, c_f_pointer, c_int32_t, c_loc, c_null_char, &
      c_null_ptr, c_ptr, c_size_t
  use tensorx_constants, only: TX_ERR_INVALID_ARGUMENT, TX_OK
  use tensorx_c, only: c_tx_save_safetensors, c_tx_weights_names, c_tx_weights_open, &
      c_tx_weights_release, c_tx_weights_tensors
  use tensorx_errors, only: read_c_string, refuse, report
  use tensorx_ownership, only: borrow, borrowed, hold, holder, share
  use tensorx_tensors, only: take, tx_tensor
  use tensorx_lists, only: check_position, release_all, retained, take_list, tx_list
  implicit none (type, external)
  private
  public :: get_state, put_state, tx_weights

  abstract interface
    function state_getter(owner, out) bind(c)
      import
      implicit none (type, external)
      type(c_ptr), value :: owner
      type(c_ptr), intent(inout) :: out
      integer(c_int32_t) :: state_getter
    end function state_getter

    function state_setter(owner, names, tensors, count) bind(c)
      import
      implicit none (type, external)
      type(c_ptr), value :: owner, names, tensors
      integer(c_size_t), value :: count
      integer(c_int32_t) :: state_setter
    end function state_setter
  end interface

  type :: c_string
    !> With its NUL.
    character(:, c_char), allocatable :: text
  end type c_string

  !> It never changes once it is made. Each array has an item to spare, for an address.
  type :: contents
    integer :: count = 0
    type(c_string), allocatable :: names(:)
    type(c_ptr), allocatable :: c_names(:), handles(:)
  end type contents

  type, abstract, extends(holder) :: weights_assignment
  contains
    procedure, private :: assign
    generic :: assignment(=) => assign
  end type weights_assignment

  !> One that is not set is empty.
  type, extends(weights_assignment) :: tx_weights
  contains
    procedure :: load
    procedure :: save => save_weights
    procedure :: size => weights_size
    procedure :: name => weights_name
    procedure :: get
    procedure :: set
    procedure :: tensors
  end type tx_weights

contains

  impure elemental subroutine assign(self, other)
    class(weights_assignment), intent(inout) :: self
    type(tx_weights), intent(in) :: other
    call share(self, other)
  end subroutine assign

  !> Reads a file from safetensors, `torch.save` or NumPy. Its tensors are read-only.
  recursive subroutine load(self, path, stat, errmsg)
    class(tx_weights), intent(inout) :: self
    character(*), intent(in) :: path
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: opened
    integer :: status
    status = c_tx_weights_open(trim(path) // c_null_char, opened)
    call take_weights(self, opened, status)
    call report(status, stat, errmsg)
  end subroutine load

  !> Writes a safetensors file, atomically.
  recursive subroutine save_weights(self, path, stat, errmsg)
    class(tx_weights), intent(in) :: self
    character(*), intent(in) :: path
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(contents), pointer :: own
    integer :: status
    status = TX_OK
    call open_contents(self, own, status)
    if (status == TX_OK) status = c_tx_save_safetensors(trim(path) // c_null_char, &
        first_of(own%c_names), first_of(own%handles), int(own%count, c_size_t), &
        c_null_ptr, c_null_ptr, 0_c_size_t)
    call report(status, stat, errmsg)
  end subroutine save_weights

  recursive integer function weights_size(self)
    class(tx_weights), intent(in) :: self
    type(contents), pointer :: own
    call open_contents(self, own)
    weights_size = own%count
  end function weights_size

  !> The name at `position`, which counts from 1.
  recursive function weights_name(self, position) result(name)
    class(tx_weights), intent(in) :: self
    integer, intent(in) :: position
    character(:), allocatable :: name
    type(contents), pointer :: own
    integer :: status
    status = TX_OK
    call open_contents(self, own, status)
    call check_position("name: the position", position, own%count, status)
    call report(status)
    call read_c_string(own%c_names(position), name)
  end function weights_name

  recursive function get(self, name, stat, errmsg) result(t)
    class(tx_weights), intent(in) :: self
    character(*), intent(in) :: name
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tx_tensor) :: t
    type(contents), pointer :: own
    integer :: status, position
    status = TX_OK
    call open_contents(self, own, status)
    position = position_of(own, name)
    if (position <= own%count) then
      call take(t, retained(own%handles(position)))
    else if (status == TX_OK) then
      call refuse(status, TX_ERR_INVALID_ARGUMENT, "get: no tensor is named `" // trim(name) // "`")
    end if
    call report(status, stat, errmsg)
  end function get

  !> Adds a tensor, or replaces the one of that name.
  recursive subroutine set(self, name, t, stat, errmsg)
    class(tx_weights), intent(inout) :: self
    character(*), intent(in) :: name
    type(tx_tensor), intent(in) :: t
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(contents), pointer :: own, made
    type(c_ptr) :: handle
    integer :: status, position, k
    status = TX_OK
    call open_contents(self, own, status)
    call borrow(t, "set: t", handle, status)
    if (status == TX_OK) then
      position = position_of(own, name)
      call make_contents(made, max(own%count, position))
      do k = 1, own%count
        if (k /= position) call put(made, k, own%names(k)%text, retained(own%handles(k)))
      end do
      call put(made, position, trim(name) // c_null_char, retained(handle))
      call hold(self, c_loc(made), release_contents)
    end if
    call report(status, stat, errmsg)
  end subroutine set

  !> All of them, in the order that `name` counts them.
  recursive function tensors(self) result(list)
    class(tx_weights), intent(in) :: self
    type(tx_list) :: list
    type(contents), pointer :: own
    integer :: k
    call open_contents(self, own)
    call take_list(list, [(retained(own%handles(k)), k=1, own%count)])
  end function tensors

  !> Fills `weights` with what `getter` gives for the C handle of a model or an optimizer.
  recursive subroutine get_state(owner, getter, weights, status)
    type(c_ptr), intent(in) :: owner
    procedure(state_getter) :: getter
    type(tx_weights), intent(inout) :: weights
    integer, intent(inout) :: status
    type(c_ptr) :: opened
    if (status == TX_OK) status = getter(owner, opened)
    call take_weights(weights, opened, status)
  end subroutine get_state

  !> Hands `weights` to the C handle of a model or an optimizer.
  recursive subroutine put_state(owner, setter, weights, status)
    type(c_ptr), intent(in) :: owner
    procedure(state_setter) :: setter
    type(tx_weights), intent(in) :: weights
    integer, intent(inout) :: status
    type(contents), pointer :: own
    call open_contents(weights, own, status)
    if (status == TX_OK) status = setter(owner, first_of(own%c_names), first_of(own%handles), &
        int(own%count, c_size_t))
  end subroutine put_state

  !> Takes over C's `tx_weights`, unless `status` is a failure.
  recursive subroutine take_weights(self, opened, status)
    class(tx_weights), intent(inout) :: self
    type(c_ptr), intent(in) :: opened
    integer, intent(inout) :: status
    type(contents), pointer :: made
    character(:), allocatable :: name
    integer(c_size_t) :: count, room
    integer :: k
    if (status /= TX_OK) return
    count = 0
    status = c_tx_weights_names(opened, c_null_ptr, 0_c_size_t, count)
    call make_contents(made, int(count))
    room = count + 1
    if (status == TX_OK) status = c_tx_weights_names(opened, first_of(made%c_names), room, count)
    if (status == TX_OK) status = c_tx_weights_tensors(opened, first_of(made%handles), room, count)
    if (status == TX_OK) then
      do k = 1, made%count
        call read_c_string(made%c_names(k), name)
        call put(made, k, name // c_null_char, made%handles(k))
      end do
      call hold(self, c_loc(made), release_contents)
    else
      deallocate (made)
    end if
    call c_tx_weights_release(opened)
  end subroutine take_weights

  recursive subroutine make_contents(made, count)
    type(contents), intent(out), pointer :: made
    integer, intent(in) :: count
    allocate (made)
    made%count = count
    allocate (made%names(count + 1))
    allocate (made%c_names(count + 1), made%handles(count + 1))
    made%c_names = c_null_ptr
    made%handles = c_null_ptr
  end subroutine make_contents

  recursive subroutine put(made, position, c_name, handle)
    type(contents), intent(in), pointer :: made
    integer, intent(in) :: position
    character(*), intent(in) :: c_name
    type(c_ptr), value :: handle
    made%names(position)%text = c_name
    made%c_names(position) = c_loc(made%names(position)%text)
    made%handles(position) = handle
  end subroutine put

  !> Empty contents after a failure, which stops the program if there is no `status`.
  recursive subroutine open_contents(self, own, status)
    class(tx_weights), intent(in) :: self
    type(contents), intent(out), pointer :: own
    integer, intent(inout), optional :: status
    type(contents), target, save :: none
    type(c_ptr) :: place
    own => none
    if (.not. self%is_set()) return
    if (present(status)) then
      call borrow(self, "the tx_weights", place, status)
      if (status == TX_OK) call c_f_pointer(place, own)
    else
      call c_f_pointer(borrowed(self, "the tx_weights"), own)
    end if
  end subroutine open_contents

  recursive type(c_ptr) function first_of(pointers)
    type(c_ptr), allocatable, intent(in), target :: pointers(:)
    first_of = c_null_ptr
    if (allocated(pointers)) first_of = c_loc(pointers)
  end function first_of

  !> One past the end, if there is no such name.
  pure recursive integer function position_of(own, name) result(position)
    type(contents), intent(in) :: own
    character(*), intent(in) :: name
    do position = 1, own%count
      if (own%names(position)%text == trim(name) // c_null_char) return
    end do
  end function position_of

  recursive subroutine release_contents(place) bind(c, name="")
    type(c_ptr), value :: place
    type(contents), pointer :: own
    call c_f_pointer(place, own)
    call release_all(own%handles)
    deallocate (own)
  end subroutine release_contents

end module tensorx_weights
