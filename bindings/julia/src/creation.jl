# New tensors under Julia's names. They are column-major, so that `vec` and `reshape` are views.

"`t` with its dimensions in reverse order. It releases `t`, so nothing else may hold that."
function turned(t::Tensor)
    ndims(t) <= 1 && return t
    result = is_tracked(t) ? reversed(t) : reversed_alias(t)
    release!(t)
    return result
end

for name in (:zeros, :ones, :rand, :randn), Shape in (Tuple, AbstractVector)
    @eval function $name(shape::$Shape, _dtype::DTypeLike=Float32, _device::DeviceLike=CPU;
                         dtype::DTypeLike=_dtype, device::DeviceLike=_device)
        return turned(invoke($name, Tuple{List,DTypeLike,DeviceLike}, reverse!(c_ints(shape)),
                             dtype, device))
    end
end

function Base.copy(t::Tensor)
    ndims(t) <= 1 && return copy(t)
    is_tracked(t) && return turned(copy(reversed(t)))
    source = reversed_alias(t)
    result = turned(copy(source))
    release!(source)
    return result
end

Base.zero(t::Tensor) = similar(t)
Base.similar(t::Tensor, T::DTypeLike=raw_dtype(t), shape::Dims=size(t)) =
    zeros(shape, T, raw_device(t))
Base.similar(t::Tensor, shape::Dims) = similar(t, raw_dtype(t), shape)
Base.similar(t::Tensor, T::DTypeLike, extent::Integer, extents::Integer...) =
    similar(t, T, Dims((extent, extents...)))
Base.similar(t::Tensor, extent::Integer, extents::Integer...) =
    similar(t, raw_dtype(t), extent, extents...)
