# Concatenation, and the brackets that stand for it.

"The parts as tensors. Numbers and arrays go to the first tensor's device."
function as_tensors(parts)
    home = parts[findfirst(part -> part isa Tensor, parts)]
    return Tensor[part isa Tensor ? part : to_device_of(as_tensor(part), home) for part in parts]
end

function joined(parts, dim::Integer)
    tensors = as_tensors(parts)
    rank = Base.max(dim, Base.maximum(ndims, tensors))
    for t in tensors, other in 1:rank
        other == dim || size(t, other) == size(tensors[1], other) || throw(DimensionMismatch(
            "cannot join sizes $(size(tensors[1])) and $(size(t)) along dimension $dim"))
    end
    return cat_many(Tensor[with_rank(t, rank) for t in tensors], dim)
end

"""
Joins `parts` level by level, along the dimensions 1, 2, 3 and on, or 2, 1, 3 if `row_first`. Each
level lists how many of the parts each of its blocks holds.
"""
function joined_blocks(levels, row_first::Bool, parts)
    blocks, stops = as_tensors(parts), collect(1:length(parts))
    for (level, counts) in enumerate(levels)
        dim = row_first && level <= 2 ? 3 - level : level
        ends = Base.cumsum(c_ints(counts))
        blocks = Tensor[joined(blocks[stop - count .< stops .<= stop], dim)
                        for (count, stop) in zip(counts, ends)]
        stops = ends
    end
    return only(blocks)
end

bracketed(levels::Tuple{Vararg{Tuple}}, row_first::Bool, parts) = joined_blocks(levels, row_first, parts)

function bracketed(dims::Dims, row_first::Bool, parts)
    counts = Base.cumprod(row_first ? [dims[2], dims[1], dims[3:end]...] : c_ints(dims))
    return joined_blocks([Base.fill(n, length(parts) ÷ n) for n in counts], row_first, parts)
end

# Dispatch cannot ask for a tensor at any position, so there are methods for each of the first eight.
for place in 1:8
    names = [Symbol(:part, i) for i in 1:(place - 1)]
    leading = [:($name::Union{Number,AbstractArray}) for name in names]
    params, parts = [leading; :(t::Tensor); :(rest::TensorLike...)], :(Any[$(names...), t, rest...])
    @eval begin
        Base.cat($(params...); dims::Integer) = joined($parts, dims)
        Base.vcat($(params...)) = joined($parts, 1)
        Base.hcat($(params...)) = joined($parts, 2)
        Base.hvcat(rows::Dims, $(params...)) = joined_blocks((rows, Base.sum(rows)), true, $parts)
        Base.hvncat(dim::Int, $(params...)) = joined($parts, dim)
        Base.hvncat(shape::Tuple, row_first::Bool, $(params...)) = bracketed(shape, row_first, $parts)
    end
end

Base.stack(tensors::Union{AbstractVector{Tensor},Tuple{Tensor,Vararg{Tensor}}}; dims=:) =
    stack(tensors, dims isa Colon ? -1 : dims)
