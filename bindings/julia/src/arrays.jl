# Arrays in and out.

"""
    TensorArray{T,N}

The array that [`asarray`](@ref) gives for memory that is not column-major, or is read-only. It
has `strides` and a `pointer`, and keeps the memory alive.
"""
struct TensorArray{T,N} <: AbstractArray{T,N}
    owner::Tensor
    data::Ptr{T}
    size::Dims{N}
    strides::Dims{N}
    read_only::Bool
end

Base.size(A::TensorArray) = A.size
Base.strides(A::TensorArray) = A.strides
Base.elsize(::Type{<:TensorArray{T}}) where {T} = sizeof(T)
Base.unsafe_convert(::Type{Ptr{T}}, A::TensorArray{T}) where {T} = A.data
Base.dataids(A::TensorArray) = (UInt(A.data),)
Base.unaliascopy(A::TensorArray) = asarray_with_strides(copy(A.owner))::typeof(A)
Base.deepcopy_internal(A::TensorArray, seen::IdDict) = get!(() -> Base.unaliascopy(A), seen, A)

@inline address(A::TensorArray{T,N}, index::Dims{N}) where {T,N} =
    A.data + sizeof(T) * Base.sum(map((i, step) -> (i - 1) * step, index, A.strides); init=0)

@inline function Base.getindex(A::TensorArray{T,N}, index::Vararg{Int,N}) where {T,N}
    @boundscheck checkbounds(A, index...)
    return GC.@preserve A unsafe_load(address(A, index))
end

@inline function Base.setindex!(A::TensorArray{T,N}, x, index::Vararg{Int,N}) where {T,N}
    @boundscheck checkbounds(A, index...)
    A.read_only && throw(TensorError(:read_only, "the array is read-only; write to a copy"))
    GC.@preserve A unsafe_store!(address(A, index), x)
    return A
end

"The addresses that the elements lie between."
function span(A::Union{TensorArray{T},StridedArray{T}}) where {T}
    reaches = map((extent, step) -> (extent - 1) * step * sizeof(T), size(A), strides(A))
    below = Base.sum(reach -> Base.min(reach, 0), reaches; init=0)
    above = Base.sum(reach -> Base.max(reach, 0), reaches; init=0)
    return UInt(pointer(A) + below):UInt(pointer(A) + above + sizeof(T) - 1)
end

# Base compares first addresses, which differ between two views of one tensor.
overlap(A, B) = !isempty(A) && !isempty(B) && !isdisjoint(span(A), span(B))
Base.mightalias(A::TensorArray, B::TensorArray) = overlap(A, B)
Base.mightalias(A::TensorArray, B::StridedArray{<:Number}) = overlap(A, B)
Base.mightalias(A::StridedArray{<:Number}, B::TensorArray) = overlap(A, B)

"The array that holds the elements of a view."
function innermost(@nospecialize(A::AbstractArray))
    while parent(A) !== A && parent(A) isa AbstractArray
        A = parent(A)
    end
    return A
end

"The address and the strides of `A`'s elements, or nothing if it has none."
function layout_of(A::AbstractArray{T}) where {T}
    A isa Array && return Ptr{Cvoid}(pointer(A)), c_ints(strides(A))
    try
        Base.elsize(A) == sizeof(T) || return nothing
        return Ptr{Cvoid}(pointer(A)), c_ints(strides(A))
    catch exception
        # An array has no way to say that it is not strided but to fail.
        exception isa Union{MethodError,ArgumentError,ErrorException} || rethrow()
        return nothing
    end
end

is_strided(A::AbstractArray) = A isa Array || (!(A isa AbstractRange) && layout_of(A) !== nothing)

function Tensor(A::AbstractArray{T}; read_only::Bool=false) where {T}
    Base.require_one_based_indexing(A)
    dtype, layout = c_dtype(T), layout_of(A)
    layout === nothing && throw(ArgumentError(
        "a $(typeof(A)) is not strided memory, so it cannot be shared; use `Tensor(collect(A))`"))
    return tensor_on(A, layout..., c_ints(size(A)), dtype, read_only)
end

function tensor_on(@nospecialize(A::AbstractArray), data::Ptr{Cvoid}, steps::Vector{Int64},
                   shape::Vector{Int64}, dtype::C.tx_dtype, read_only::Bool)
    inner = innermost(A)
    read_only |= inner isa Base.CodeUnits || (inner isa TensorArray && inner.read_only)
    # A vector that grows moves to new memory, so the old must be kept apart from it.
    ticket = keep(inner isa Array ? Any[inner, inner.ref.mem] : A)
    return adopt(asked(C.tx_wrap, Handle, data, shape, steps, length(shape), dtype, CPU, read_only,
                       RETURN_TICKET[], ticket))
end

Tensor(x::Number) = from_data([x], ())
Tensor(t::Tensor) = adopt(retained(t))

Base.convert(::Type{Tensor}, A::AbstractArray) = Tensor(A)

"""
    from_data(data, shape=size(data); device="cpu")

A new tensor with a copy of `data`, which fills `shape` in column-major order.
"""
function from_data(data::AbstractArray{T}, shape::List=size(data);
                   device::DeviceLike=CPU) where {T}
    elements, backwards = convert(Array{T}, data), reverse!(c_ints(shape))
    t = adopt(asked(C.tx_from_data, Handle, elements, length(elements), backwards,
                    length(backwards), c_dtype(T), c_device(device)))
    return ndims(t) <= 1 ? t : reversed_alias(t)
end

"Whether Julia can read the elements where they are."
is_addressable(t::Tensor) = is_host(raw_device(t)) && address_of(t) !== nothing

"`t` with its dimensions in reverse order. In host memory it needs no libtorch."
function reversed_alias(t::Tensor)
    is_addressable(t) || return reversed(detach(t))
    shape, steps = reverse!(extents(t)), reverse!(steps_of(t))
    return adopt(asked(C.tx_wrap, Handle, data_ptr(t), shape, steps, length(shape), raw_dtype(t),
                       raw_device(t), is_read_only(t), cglobal((:tx_release, C.library)),
                       retained(t)))
end

function copy_elements!(A::Array, t::Tensor)
    source = ndims(t) <= 1 ? t : reversed_alias(t)
    check(C.tx_copy_to_data(source, c_dtype(eltype(A)), A, length(A)))
    source === t || release!(source)
    return A
end

"""
    Array(t::Tensor)

A copy of the elements, from any device. [`asarray`](@ref) makes none.
"""
Base.Array(t::Tensor) = copy_elements!(Array{eltype(t)}(undef, size(t)), t)
Base.Array{T}(t::Tensor) where {T} = convert(Array{T}, Array(t))
Base.Array{T,N}(t::Tensor) where {T,N} = convert(Array{T,N}, array_of_rank(t, N))
(::Type{Array{T,N} where T})(t::Tensor) where {N} = array_of_rank(t, N)
Base.convert(A::Type{<:Array}, t::Tensor) = A(untracked(t))
Base.collect(t::Tensor) = Array(untracked(t))

"`t`, unless making plain numbers of it would silently lose its gradient."
untracked(t::Tensor) = !is_tracked(t) ? t : throw(ArgumentError(
    "converting a tensor that autograd is recording would lose its gradient; keep it a tensor, " *
    "or leave the graph with `t[]` or `Array(t)`"))

array_of_rank(t::Tensor, rank::Int) = ndims(t) == rank ? Array(t) :
    throw(DimensionMismatch("the tensor has $(ndims(t)) dimensions, not $rank"))

function asarray_with_strides(t::Tensor)
    is_host(raw_device(t)) || throw(TensorError(:device,
        "asarray: the tensor is on $(device(t)), which Julia cannot read; `Array(t)` copies it"))
    T = stored_type(t)
    owner = adopt(retained(t))
    return TensorArray{T,ndims(t)}(owner, data_ptr(t), size(t), strides(t), is_read_only(t))
end

function is_column_major(t::Tensor)
    expected = 1
    for (extent, step) in zip(extents(t), steps_of(t))
        extent == 1 || step == expected || return false
        expected *= extent
    end
    return true
end

"""
    asarray(t)
    asarray(T, t)
    asarray(T, N, t)

The tensor's own memory as an array, which keeps it alive. It is an `Array` if the memory is
column-major and writable, else a [`TensorArray`](@ref). `T` and `N` are checked against the element
type and the rank. Autograd does not see writes through the array.
"""
function asarray(t::Tensor)
    strided = asarray_with_strides(t)
    T = eltype(strided)
    is_aligned = UInt(strided.data) % Base.datatype_alignment(T) == 0
    !strided.read_only && !isempty(t) && is_aligned && is_column_major(t) || return strided
    A = unsafe_wrap(Array, strided.data, strided.size)
    # A bare handle, since an object that only a finalizer holds is itself finalized.
    handle = retained(t)
    release!(strided.owner)
    # On the memory, which outlives `A` if `A` is reshaped.
    finalizer(_ -> C.tx_release(handle), A.ref.mem)
    return A
end

function asarray(::Type{T}, t::Tensor) where {T}
    raw_dtype(t) == c_dtype(T) ||
        throw(TensorError(:dtype, "asarray: the tensor holds $(dtype(t)), not $T"))
    return asarray(t)::AbstractArray{T}
end

function asarray(::Type{T}, rank::Integer, t::Tensor) where {T}
    ndims(t) == rank || throw(DimensionMismatch("the tensor has $(ndims(t)) dimensions, not $rank"))
    return asarray(T, t)
end

Base.fill!(t::Tensor, x::Number) = fill!(t, convert(eltype(t), x))

function Base.copy!(target::Tensor, source::Union{Tensor,AbstractArray})
    check_same_size(target, source)
    return store!(target, source)
end

function Base.copyto!(target::Tensor, source::Union{Tensor,AbstractArray})
    size(target) == size(source) && return store!(target, source)
    target[1:length(source)] = vec(source)
    return target
end

Base.copyto!(target::AbstractArray, source::Tensor) = copyto!(target, collect(source))
