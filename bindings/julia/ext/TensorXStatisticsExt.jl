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
        # With a last dimension of size 1 among them, the list is never empty, which would mean all.
        chosen = [own_dims(t, dims); ndims(t) + 1]
        source = TensorX.unsqueeze(floating(t), -1)
        return TensorX.squeeze($operator(source, chosen; correction, keepdim=true), -1)
    end
end

function Statistics.median(t::Tensor; dims::Union{Colon,Integer}=:)
    dims isa Colon && return TensorX.quantile_scalar(floating(t), 0.5)
    return TensorX.quantile_scalar(TensorX.with_rank(floating(t), Int(dims)), 0.5, dims, true)
end

Statistics.quantile(t::Tensor, p::Real) = TensorX.quantile_scalar(floating(t), p)
Statistics.quantile(t::Tensor, p::AbstractVector) =
    TensorX.quantile(floating(t), TensorX.to(TensorX.as_tensor(p), TensorX.raw_device(t), float(eltype(t))))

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
