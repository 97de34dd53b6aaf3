# Base's reductions. Over all elements they give a tensor of no dimensions, which
# autograd can follow; `[]` reads its number.

"Those of `dims` that `t` has. Julia lets one reduce along any further dimension."
function own_dims(t::Tensor, dims)
    Base.all(>=(1), dims) || throw(ArgumentError("dimensions count from 1, not $dims"))
    return unique!(filter!(<=(ndims(t)), c_ints(dims)))
end

"`whole(t)`, or `along(t, dim, true)` for each of `dims`."
@inline reduced(whole, along, t::Tensor, ::Colon) = whole(t)

function reduced(whole, along, t::Tensor, dims)
    chosen = own_dims(t, dims)
    isempty(chosen) && return squeeze(along(unsqueeze(t, 1), 1, true), 1)
    return foldl((result, dim) -> along(result, dim, true), chosen; init=t)
end

for (name, whole, along) in (
    (:sum, sum, sum_dim),
    (:prod, prod, prod_full),
    (:maximum, max, max_dim),
    (:minimum, min, min_dim),
    (:all, item ∘ all, all_full),
    (:any, item ∘ any, any_full),
)
    operand = name in (:all, :any) ? :(condition(t, $(QuoteNode(name)))) : :t
    @eval Base.$name(t::Tensor; dims=:) = reduced($whole, $along, $operand, dims)
    @eval Base.$name(f, t::Tensor; dims=:) = Base.$name(f.(t); dims)
end

function Base.count(t::Tensor; dims=:)
    counts = Base.sum(condition(t, :count); dims)
    return dims isa Colon ? item(counts) : counts
end

Base.count(f, t::Tensor; dims=:) = count(f.(t); dims)

# A tensor cannot hold pairs, so with `dims` the result is an array.
Base.extrema(t::Tensor; dims=:) = dims isa Colon ? (min(t), max(t)) :
    tuple.(collect(Base.minimum(t; dims)), collect(Base.maximum(t; dims)))

"Reduces `dim` to size 1 by combining neighbours, which takes a logarithmic number of broadcasts."
function reduced_in_pairs(op, t::Tensor, dim::Integer)
    n = size(t, dim)
    n == 1 && return t
    halved = op.(slice(t, dim, 1, n - 1, 2), slice(t, dim, 2, n, 2))
    return reduced_in_pairs(op, isodd(n) ? joined((halved, slice(t, dim, n, n)), dim) : halved, dim)
end

function reduced_along(op, t::Tensor, dims; init...)
    isempty(t) && return from_data(reduce(op, Array(t); dims, init...); device=raw_device(t))
    start = op === (+) ? countable(t) : t
    result = foldl((part, dim) -> reduced_in_pairs(op, part, dim), Base.sort(own_dims(t, dims)); init=start)
    return isempty(init) ? Base.copy(result) : op.(init[:init], result)
end

# `reduce` calls this too. Without `dims` it goes element by element, as it does for any iterator.
Base.mapreduce(f, op, t::Tensor; dims=:, init...) =
    dims isa Colon ? mapfoldl(f, op, t; init...) : reduced_along(op, f.(t), dims; init...)

# The index that Base gives: an integer for a vector, else a CartesianIndex.
function place_of(find, t::Tensor, ::Colon)
    return keys(t)[item(find(vec(countable(t)), 1))]
end

function place_of(find, t::Tensor, dim::Integer)
    isempty(own_dims(t, dim)) && return collect(keys(t))
    found = Array(find(countable(t), dim, true))
    ndims(t) == 1 && return found
    return [CartesianIndex(Base.setindex(Tuple(i), found[i], dim)) for i in CartesianIndices(found)]
end

for (name, find, extreme) in ((:argmax, :findmax, :maximum), (:argmin, :findmin, :minimum))
    @eval Base.$name(t::Tensor; dims=:) = place_of($name, t, dims)
    @eval Base.$name(t::Tensor, dim::Integer, keepdim::Bool=false) = $name(t, dim, keepdim)
    @eval Base.$find(t::Tensor; dims=:) = Base.$extreme(t; dims), Base.$name(t; dims)
end

"`dims`, which only a vector may leave out."
required_dim(t::Tensor, dims::Integer) = dims
required_dim(t::Tensor, ::Nothing) = ndims(t) == 1 ? 1 : throw(UndefKeywordError(:dims))

Base.cumsum(t::Tensor; dims=nothing) = cumsum(t, required_dim(t, dims))
Base.cumprod(t::Tensor; dims=nothing) = cumprod(t, required_dim(t, dims))
