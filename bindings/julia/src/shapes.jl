# Shapes in column-major order.

"`t` with its dimensions in reverse order, which turns column-major order into row-major."
reversed(t::Tensor) = ndims(t) <= 1 ? t : permute(t, ndims(t):-1:1)

"The address of the first element, or nothing if memory does not hold the values."
function address_of(t::Tensor)
    address = Ref{Ptr{Cvoid}}()
    return C.tx_data_ptr(t, address) == C.TX_OK ? address[] : nothing
end

"""
Finishes an operation that gives a view for an `Array`, but may have had to copy `t`. A copy is made
read-only, so that a write meant for `t` is not silently lost. The exception is a result that autograd
is recording, since a read-only tensor would leave the graph.
"""
function as_view_of(t::Tensor, result::Tensor)
    address_of(result) == address_of(t) || isempty(t) || is_tracked(result) ||
        return adopt(asked(C.tx_to_read_only, Handle, result))
    return result
end

"""
    reshape(t, shape)

The elements in `shape`, in column-major order. One extent may be `:` or -1. It is a view where the
strides allow it. Else it is a copy, which is read-only unless autograd is recording it.
"""
reshape(t::Tensor, shape::List) = as_view_of(t, reshaped(t, shape))

function reshaped(t::Tensor, shape::List)
    wanted = Int64[extent isa Colon ? -1 : extent for extent in shape]
    known, unknown = Base.prod(filter(!=(-1), wanted)), count(==(-1), wanted)
    is_possible = unknown == 0 ? known == length(t) :
                  unknown == 1 && known > 0 && length(t) % known == 0
    is_possible || throw(DimensionMismatch("a tensor of size $(size(t)) cannot take the shape $shape"))
    return reversed(row_major_reshape(reversed(t), reverse!(wanted)))
end
reshape(t::Tensor, shape::Union{Integer,Colon}...) = reshape(t, shape)

"""
    flatten(t, start_dim=1, end_dim=-1)

Merges the dimensions from `start_dim` to `end_dim`, in column-major order. It is a view where the
strides allow it, else a copy, as for [`reshape`](@ref).
"""
flatten(t::Tensor, _start_dim::Integer=1, _end_dim::Integer=-1;
        start_dim::Integer=_start_dim, end_dim::Integer=_end_dim) =
    as_view_of(t, reversed(row_major_flatten(reversed(t), -end_dim, -start_dim)))

"""
    expand(t, shape)

Repeats dimensions of size 1 to reach `shape`, in which -1 keeps an extent. New dimensions come
last. The result is a view.
"""
expand(t::Tensor, shape::List) = row_major_expand(with_rank(t, length(shape)), shape)

"""
    repeat(t, repeats)

Tiles the tensor `repeats` times along each dimension. New dimensions come last.
"""
repeat(t::Tensor, repeats::Union{Integer,List}) = row_major_repeat(
    with_rank(t, length(repeats)), [get(repeats, dim, 1) for dim in 1:Base.max(ndims(t), length(repeats))])

Base.reshape(t::Tensor, shape::List) = reshape(t, shape)
Base.reshape(t::Tensor, shape::Union{Integer,Colon}...) = reshape(t, shape)
Base.vec(t::Tensor) = ndims(t) == 1 ? t : reshape(t, (length(t),))
Base.repeat(t::Tensor, count::Integer, counts::Integer...) = repeat(t, (count, counts...))

function Base.repeat(t::Tensor; inner=(), outer=())
    for (dim, count) in enumerate(inner)
        t = repeat_interleave_scalar(with_rank(t, dim), count, dim)
    end
    return repeat(t, outer)
end

function Base.transpose(t::Tensor)
    rank = ndims(t)
    rank <= 2 || throw(ArgumentError("a tensor of $rank dimensions has no transpose; use `permutedims`"))
    return rank == 2 ? transpose(t, 1, 2) : rank == 1 ? unsqueeze(t, 1) : t
end

Base.transpose(t::Tensor, dim0::Integer, dim1::Integer) = transpose(t, dim0, dim1)
Base.adjoint(t::Tensor) =
    eltype(t) <: Complex ? as_view_of(t, Base.conj(Base.transpose(t))) : Base.transpose(t)
Base.conj(t::Tensor) = eltype(t) <: Complex ? conj_physical(t) : t
Base.real(t::Tensor) = eltype(t) <: Complex ? Base.copy(real(t)) : t
Base.imag(t::Tensor) = eltype(t) <: Complex ? Base.copy(imag(t)) : zero(t)
Base.permutedims(t::Tensor, dims::List) = Base.copy(permute(t, dims))
Base.permutedims(t::Tensor) = ndims(t) == 1 ? unsqueeze(t, 1) : permutedims(t, (2, 1))

function Base.dropdims(t::Tensor; dims)
    Base.all(dim -> dim <= ndims(t) && size(t, dim) == 1, dims) && allunique(dims) ||
        throw(ArgumentError("the dimensions $dims of size $(size(t)) must be distinct, and of size 1"))
    return foldl(squeeze, sort!(c_ints(dims); rev=true); init=t)
end

Base.reverse(t::Tensor; dims=:) = flip(t, dims isa Colon ? (1:ndims(t)) : dims)

Base.selectdim(t::Tensor, dim::Integer, index) =
    Base.view(t, (d == dim ? index : Colon() for d in 1:Base.max(ndims(t), dim))...)
Base.eachslice(t::Tensor; dims::Integer) = Tensor[select(t, dims, i) for i in axes(t, dims)]
Base.eachrow(t::Tensor) = eachslice(with_rank(t, 2); dims=1)
Base.eachcol(t::Tensor) = eachslice(with_rank(t, 2); dims=2)

LinearAlgebra.triu(t::Tensor, diagonal::Integer=0) = triu(t, diagonal)
LinearAlgebra.tril(t::Tensor, diagonal::Integer=0) = tril(t, diagonal)
