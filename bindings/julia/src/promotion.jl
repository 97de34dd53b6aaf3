# Integers promote and convert as in Julia. libtorch would wrap them, or turn them into Float32.

"`t` with elements of type `T`: itself if it has them."
as_type(t::Tensor, T::DTypeLike) = raw_dtype(t) == c_dtype(T) ? t : to_dtype(t, T)

"Integers as Float64, which is what Julia's functions turn them into."
floating(t::Tensor) = is_integer(t) ? to_dtype(t, Float64) : t

"Bools as Int64, since libtorch adds them with a logical or."
countable(t::Tensor) = is_integer(t) && eltype(t) === Bool ? to_dtype(t, Int64) : t

"`t`, if it holds the bools that `operation` needs."
condition(t::Tensor, operation::Symbol) = eltype(t) === Bool || isempty(t) ? as_type(t, Bool) :
    throw(TypeError(operation, "", Bool, zero(eltype(t))))

"The type in which to combine integers of type `T` with numbers of type `S`."
function common_type(T::Type, S::Type)
    S <: Integer || return S <: Union{AbstractFloat,Complex{<:AbstractFloat}} ? S : float(S)
    common = promote_type(T, S)
    # Julia's type would be unsigned, in which a negative operand would compare as a large number.
    return common <: Unsigned && (T <: Signed || S <: Signed) ? Int64 : common
end
common_type(::Type, ::Type{<:AbstractIrrational}) = Float64

"`t`, converted so that it can be combined with the number `x`. A float tensor keeps its type."
widened(t::Tensor, x::Number) = is_integer(t) ? converted(t, common_type(eltype(t), typeof(x))) : t

"The two tensors, in one dtype if either holds integers."
@inline promoted(a::Tensor, b::Tensor) = is_integer(a) || is_integer(b) ? in_one_dtype(a, b) : (a, b)

@noinline function in_one_dtype(a::Tensor, b::Tensor)::Tuple{Tensor,Tensor}
    is_integer(a) || return a, to_dtype(b, raw_dtype(a))
    is_integer(b) || return to_dtype(a, raw_dtype(b)), b
    T = common_type(eltype(a), eltype(b))
    return converted(a, T), converted(b, T)
end

"The two tensors, ready to be added or subtracted."
@inline summands(a::Tensor, b::Tensor) =
    is_integer(a) || is_integer(b) ? map(countable, in_one_dtype(a, b)) : (a, b)

"Whether `convert(T, x)` works for each element `x`."
function fits(t::Tensor, T::Type)
    S = eltype(t)
    if S <: Complex && T <: Real
        return !item(any(not_equal(imag(t), 0))) && fits(real(t), T)
    elseif !(T <: Integer) || (S <: Integer && typemin(T) <= typemin(S) && typemax(S) <= typemax(T))
        return true
    elseif S <: Integer
        result = to_dtype(t, T)
        # A cast between signed and unsigned can be undone, and yet changes the sign.
        signed = S <: Signed && T <: Unsigned ? t : S <: Unsigned && T <: Signed ? result : nothing
        signed === nothing || !item(any(less(signed, 0))) || return false
        return item(all(equal(to_dtype(result, S), t)))
    end
    wide = to_dtype(detach(t), Float64)
    inside = bitwise_and(greater_equal(wide, Float64(typemin(T))), less(wide, typemax(T) + 1.0))
    return item(all(bitwise_and(inside, equal(floor(wide), wide))))
end

"`t`, checked and ready for a cast to `T`. It throws an `InexactError` where an `Array` would."
function convertible(t::Tensor, T::Type)
    fits(t, T) || convert(Array{T}, Array(t))
    return T <: Real && eltype(t) <: Complex ? Base.real(t) : t
end

converted(t::Tensor, T::Type) = as_type(convertible(t, T), T)

"Writes `source` to `target`, to which it is broadcast."
store!(target::Tensor, source::TensorLike) = copy!(target, convertible(as_tensor(source), eltype(target)))
