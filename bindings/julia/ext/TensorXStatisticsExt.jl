"Statistics' functions of tensors."
module TensorXStatisticsExt

import Statistics
using TensorX: TensorX, Tensor, floating, own_dims, reduced

Statistics.mean(t::Tensor; dims=:) = reduced(TensorX.mean, TensorX.mean_dim, floating(t), dims)
Statistics.mean(f, t::Tensor; dims=:) = Statistics.mean(f.(t); dims)

for name in (:var, :std)
    operator = getglobal(TensorX, Symbol(name, :_full))
    @eval function Statistics.$name(t::Tensor; dims=:, corrected::Bool=true)
        correction = Int(corrected)
        dims isa Colon && return $operator(floating(t); correction)
        # To libtorch an empty list means every dimension, so add one of size 1 and reduce that too.
        chosen = [own_dims(t, dims); ndims(t) + 1]
        source = TensorX.unsqueeze(floating(t), -1)
        return TensorX.squeeze($operator(source, chosen; correction, keepdim=true), -1)
    end
end

# libtorch's own quantile gives NaN next to an infinity, and refuses a large tensor.
"The quantiles `ps` of `t`, one after the other along `dim`."
function quantiles(t::Tensor, ps::AbstractVector, dim::Integer)
    n = size(t, dim)
    n > 0 || throw(ArgumentError("an empty tensor has no median or quantile"))
    all(p -> 0 <= p <= 1, ps) || throw(ArgumentError("a quantile must be from 0 to 1, not $ps"))
    sorted, places = sort(floating(t); dims=dim), 1 .+ (n - 1) .* Float64.(ps)
    like_sorted(x) = TensorX.to_device_of(Tensor(x), sorted)
    at(positions) = TensorX.index_select(sorted, dim, like_sorted(positions))
    below, above, largest = at(floor.(Int, places)), at(ceil.(Int, places)), at([n])
    share = like_sorted(eltype(sorted).(reshape(places .% 1, ntuple(_ -> 1, dim - 1)..., :)))
    between = ifelse.(isfinite.(above .- below), below .+ share .* (above .- below),
                      ifelse.(share .== 0, below, (1 .- share) .* below .+ share .* above))
    # NaN is sorted last.
    return ifelse.(isnan.(largest), largest, between)
end

Statistics.median(t::Tensor; dims::Union{Colon,Integer}=:) = dims isa Colon ?
    Statistics.quantile(t, 0.5) : quantiles(TensorX.with_rank(t, Int(dims)), [0.5], dims)

Statistics.quantile(t::Tensor, p::Real) = TensorX.squeeze(quantiles(vec(t), [p], 1), 1)
Statistics.quantile(t::Tensor, ps::AbstractVector) = quantiles(vec(t), ps, 1)

"`t` with a variable in each row, where its observations lie along `dims`."
variables(t::Tensor, dims::Integer) = floating(ndims(t) == 2 && dims == 1 ? transpose(t) : t)

Statistics.cov(t::Tensor; dims::Integer=1, corrected::Bool=true) =
    TensorX.cov(variables(t, dims); correction=Int(corrected))
Statistics.cor(t::Tensor; dims::Integer=1) = TensorX.corrcoef(variables(t, dims))

"Two vectors of observations, as the rows of a matrix."
function paired(x::Tensor, y::Tensor)
    ndims(x) == 1 && size(x) == size(y) ||
        throw(DimensionMismatch("expected two vectors of one length, not $(size(x)) and $(size(y))"))
    return TensorX.stack([floating(x), floating(y)])
end

Statistics.cov(x::Tensor, y::Tensor; corrected::Bool=true) =
    TensorX.select(TensorX.select(Statistics.cov(paired(x, y); dims=2, corrected), 1, 1), 1, 2)
Statistics.cor(x::Tensor, y::Tensor) =
    TensorX.select(TensorX.select(Statistics.cor(paired(x, y); dims=2), 1, 1), 1, 2)

end
