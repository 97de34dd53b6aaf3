# Base's functions that sort, search, shift and take differences.

function Base.sort(t::Tensor; dims=nothing, rev::Bool=false, by=identity)
    dim = required_dim(t, dims)
    by === identity && return sort_full(t, dim, rev, true).values
    return gather(t, dim, argsort(by.(t), dim, rev, true))
end

Base.sort!(t::Tensor; options...) = copy!(t, Base.sort(t; options...))
Base.partialsort(t::Tensor, k::Union{Integer,OrdinalRange}; options...) = Base.sort(t; options...)[k]

# Beyond a vector, Base gives linear indices.
function Base.sortperm(t::Tensor; dims=nothing, rev::Bool=false, by=identity)
    dim = required_dim(t, dims)
    order = argsort(by === identity ? t : by.(t), dim, rev, true)
    return ndims(t) == 1 ? order : gather(to_device_of(as_tensor(LinearIndices(size(t))), t), dim, order)
end

Base.issorted(t::Tensor; options...) = issorted(vec(Array(t)); options...)

Base.findall(t::Tensor) = findall(Array(t))
Base.findall(f::Function, t::Tensor) = findall(f.(t))
for name in (:findfirst, :findlast)
    @eval Base.$name(t::Tensor) = $name(Array(t))
    @eval Base.$name(f::Function, t::Tensor) = $name(f.(t))
end

Base.filter(f, t::Tensor) = masked_select(vec(t), condition(vec(f.(t)), :filter))

# Base keeps the order of first appearance, and tells elements apart by `isequal`.
function Base.unique(t::Tensor)
    elements = vec(Array(t))
    return index_select(vec(t), 1, Base.unique(i -> elements[i], eachindex(elements)))
end

function Base.diff(t::Tensor; dims=nothing)
    dim = required_dim(t, dims)
    1 <= dim <= ndims(t) || throw(ArgumentError("dimension $dim is out of range for size $(size(t))"))
    return diff(countable(t), 1, dim)
end

function Base.circshift(t::Tensor, shifts::Union{Integer,List})
    own = first(c_ints(shifts), ndims(t))
    return isempty(own) ? Base.copy(t) : roll(t, own, 1:length(own))
end

Base.reverse!(t::Tensor; dims=:) = copy!(t, Base.reverse(t; dims))
Base.rotl90(t::Tensor, k::Integer=1) = rot90(t, k)
Base.rotr90(t::Tensor, k::Integer=1) = rot90(t, -k)
Base.rot180(t::Tensor, k::Integer=1) = rot90(t, 2k)
