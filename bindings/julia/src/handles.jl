# A tensor's handle, and its release.

const Handle = Ptr{C.tx_tensor}
const NO_HANDLE = Handle(0)

"The rank and the kind of element, which most operators need. They never change, so a tensor caches them."
struct Traits
    rank::Int16
    "DLPack's code for the kind of element."
    code::Int16
end

const UNKNOWN = Traits(-1, -1)

"""
    Tensor(A::AbstractArray; read_only=false)

A tensor on the memory of the strided array or view `A`, which it keeps alive. `t[i, j]` is
`A[i, j]`, and a write to either shows in the other. `Tensor(x::Number)` has no dimensions.

The collector releases a tensor; [`release!`](@ref) does so at once.
"""
mutable struct Tensor
    @atomic handle::Handle
    "Its place in the nursery, or 0."
    @atomic slot::Int32
    @atomic traits::Traits

    global unmanaged_tensor(handle::Handle) = new(handle, 0, UNKNOWN)
end

@inline function Base.unsafe_convert(::Type{Handle}, t::Tensor)
    handle = @atomic :monotonic t.handle
    return handle == NO_HANDLE || is_abandoned(t) ? throw_released("tensor") : handle
end

@noinline throw_released(what) = throw(ArgumentError("the $what has been released"))

# A C function as the finalizer spares the collector a dynamic call for each tensor.
const FINALIZE_TENSOR = Ref(C_NULL)

function finalize_tensor(t::Tensor)
    handle = @atomic :monotonic t.handle
    @atomic :monotonic t.handle = NO_HANDLE
    return let_go(handle)
end

init_handles() = FINALIZE_TENSOR[] = @cfunction(finalize_tensor, Cvoid, (Ref{Tensor},))

@inline let_go(handle::Handle) = handle == NO_HANDLE ? nothing : C.tx_release(handle)

"""
    release!(t)

Releases a tensor, or another of the library's objects, without waiting for the collector. Views,
arrays and exports of a tensor stay valid. A second release does nothing, and any other use throws
an `ArgumentError`.
"""
function release!(t::Tensor)
    (@atomic :monotonic t.slot) != 0 && release_watched(t) && return nothing
    return let_go(@atomicswap t.handle = NO_HANDLE)
end

"""
    isreleased(t::Tensor)

Whether [`release!`](@ref) has been called on `t`.
"""
isreleased(t::Tensor) = (@atomic :monotonic t.handle) == NO_HANDLE || is_abandoned(t)

"Takes over a handle."
function adopt(handle::Handle)
    t = unmanaged_tensor(handle)
    watch(t, handle)
    answer_due_pressure()
    return t
end

give_finalizer(t::Tensor) = (finalizer(FINALIZE_TENSOR[], t); nothing)

adopt_if_any(handle::Handle) = handle == NO_HANDLE ? nothing : adopt(handle)

"Calls the C function `ask(subject..., out)`, and returns the `T` that it wrote to `out`."
@inline function asked(ask::F, ::Type{T}, subject...) where {F,T}
    out = Ref{T}()
    check(ask(subject..., out))
    return out[]
end

"A new handle on the same tensor, which the caller must release or `adopt`."
retained(t) = asked(C.tx_retain, Handle, t)

received_tensors(fill, adopt_one, room::Integer) =
    Tensor[adopt_one(handle) for handle in received_list(fill, Handle, room)]

"""
Takes the list of `count` tensors that an operator has just left with the library. The list belongs to
the thread, so the task must not yield between the operator and this call.
"""
function kept_list(adopt_one, count::Integer)
    handles = Vector{Handle}(undef, count)
    check(C.tx_take_list(handles, count, Ref{Csize_t}()))
    return Tensor[adopt_one(handle) for handle in handles]
end

# A copy of the fields would be a second owner of one handle.
Base.deepcopy_internal(t::Tensor, seen::IdDict) = get!(seen, t) do
    requires_grad(t) ? set_requires_grad(Base.copy(detach(t))) : Base.copy(t)
end

"""
    live_tensor_count()

The number of handles that have not been released, in every language of the process.
"""
live_tensor_count() = Int(C.tx_live_tensor_count())

"Owns an object of the library's that is not a tensor. `destroy(::Ptr{T})` frees it."
mutable struct Resource{T}
    @atomic pointer::Ptr{T}

    Resource(pointer::Ptr{T}) where {T} = finalizer(release!, new{T}(pointer))
end

function release!(resource::Resource)
    pointer = @atomicswap resource.pointer = C_NULL
    pointer == C_NULL || destroy(pointer)
    return nothing
end

noun(::Resource{T}) where {T} = chopprefix(String(nameof(T)), "tx_")

function Base.unsafe_convert(::Type{Ptr{T}}, resource::Resource{T}) where {T}
    pointer = @atomic resource.pointer
    return pointer == C_NULL ? throw_released(noun(resource)) : pointer
end

Base.deepcopy_internal(resource::Resource, ::IdDict) =
    throw(ArgumentError("a $(noun(resource)) cannot be copied"))
