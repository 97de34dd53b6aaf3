# What a tensor tells about itself.

@inline function traits_of(t::Tensor)
    traits = @atomic :monotonic t.traits
    return traits.rank >= 0 && (@atomic :monotonic t.handle) != NO_HANDLE ? traits : ask_traits(t)
end

@noinline ask_traits(t::Tensor) =
    @atomic :monotonic t.traits = Traits(asked(C.tx_ndim, Csize_t, t), raw_dtype(t).code)

"Whether the elements are signed, unsigned or bools."
@inline is_integer(t::Tensor) = traits_of(t).code in (0, 1, 6)

@inline Base.ndims(t::Tensor) = Int(traits_of(t).rank)
Base.length(t::Tensor) = asked(C.tx_numel, Int64, t)
Base.isempty(t::Tensor) = length(t) == 0

"A copy of the shape or the strides."
per_dimension(ask::F, t::Tensor) where {F} = GC.@preserve t begin
    values = asked(ask, Ptr{Int64}, t)
    Int64[unsafe_load(values, dim) for dim in 1:ndims(t)]
end

extents(t::Tensor) = per_dimension(C.tx_shape, t)
steps_of(t::Tensor) = per_dimension(C.tx_strides, t)

Base.size(t::Tensor) = (extents(t)...,)
Base.strides(t::Tensor) = (steps_of(t)...,)
Base.stride(t::Tensor, dim::Integer) = steps_of(t)[dim]

function Base.size(t::Tensor, dim::Integer)
    dim >= 1 || throw(ArgumentError("dimensions count from 1, not $dim"))
    dim > ndims(t) && return 1
    return GC.@preserve t unsafe_load(asked(C.tx_shape, Ptr{Int64}, t), dim)
end

Base.axes(t::Tensor, dim::Integer) = Base.OneTo(size(t, dim))
Base.firstindex(::Tensor, dim::Integer=1) = 1
Base.lastindex(t::Tensor) = length(t)
Base.lastindex(t::Tensor, dim::Integer) = size(t, dim)
Base.eachindex(t::Tensor) = Base.OneTo(length(t))
Base.keys(t::Tensor) = ndims(t) == 1 ? LinearIndices(size(t)) : CartesianIndices(size(t))
Base.CartesianIndices(t::Tensor) = CartesianIndices(size(t))
Base.LinearIndices(t::Tensor) = LinearIndices(size(t))

raw_dtype(t::Tensor) = asked(C.tx_dtype_of, C.tx_dtype, t)
raw_device(t::Tensor) = asked(C.tx_device_of, C.tx_device, t)

# The dtypes that Julia lacks, such as bfloat16, are read as Float32.
Base.eltype(t::Tensor) = get(JULIA_TYPES, raw_dtype(t), Float32)

"""
    dtype(t)

The element type: Julia's, or PyTorch's name for one that Julia lacks, such as `"bfloat16"`. Every
function that takes a dtype takes both forms.
"""
dtype(t::Tensor) = type_or_name(raw_dtype(t))

"""
    device(t)

Where the memory is, by PyTorch's name: `"cpu"` or `"cuda:0"`.
"""
device(t::Tensor) = name_of(raw_device(t))

"""
    ndim(t)

The number of dimensions, as `ndims(t)`.
"""
ndim(t::Tensor) = ndims(t)

"""
    shape(t)

The extent of each dimension, as `size(t)`.
"""
shape(t::Tensor) = size(t)

"""
    numel(t)

The number of elements, as `length(t)`.
"""
numel(t::Tensor) = length(t)

"""
    data_ptr(t)

The address of the first element. Use it under `GC.@preserve t`.
"""
data_ptr(t::Tensor) = asked(C.tx_data_ptr, Ptr{Cvoid}, t)

Base.pointer(t::Tensor) = Ptr{stored_type(t)}(data_ptr(t))

"The Julia type of the elements as they are in memory."
stored_type(t::Tensor) = get(JULIA_TYPES, raw_dtype(t)) do
    throw(ArgumentError("Julia has no type for $(dtype(t)); use `Array(t)` or `to_dtype`"))
end

"""
    is_read_only(t)

Whether the memory must not be written. Every view, array and export of it is read-only too.
"""
is_read_only(t::Tensor) = asked(C.tx_is_read_only, Bool, t)

"""
    to_read_only(t)

A read-only tensor on the same memory, outside the graph.
"""
to_read_only(t::Tensor) = adopt(asked(C.tx_to_read_only, Handle, t))

"""
    is_contiguous(t)

Whether the elements lie in row-major order with no gaps. A Julia matrix is column-major.
"""
is_contiguous(t::Tensor) = asked(C.tx_is_contiguous, Bool, t)
