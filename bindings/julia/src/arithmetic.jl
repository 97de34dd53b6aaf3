# Julia's operators on whole tensors. A tensor of no dimensions acts as a number.

@inline function has_same_size(a::Tensor, b::Tensor)
    rank = ndims(a)
    rank == ndims(b) || return false
    GC.@preserve a b begin
        left, right = asked(C.tx_shape, Ptr{Int64}, a), asked(C.tx_shape, Ptr{Int64}, b)
        for dim in 1:rank
            unsafe_load(left, dim) == unsafe_load(right, dim) || return false
        end
    end
    return true
end
has_same_size(a, b) = size(a) == size(b)

@inline check_same_size(a, b) = has_same_size(a, b) ? nothing : throw_sizes(a, b)

@noinline throw_sizes(a, b) =
    throw(DimensionMismatch("sizes $(size(a)) and $(size(b)) do not match"))

@noinline throw_product(a, b) =
    throw(DimensionMismatch("cannot multiply sizes $(size(a)) and $(size(b))"))

"`t`, if it may stand for a number in `operation`."
scalar_operand(t::Tensor, operation) = ndims(t) == 0 ? t : throw(ArgumentError(
    "`$operation` takes a tensor of no dimensions here; for each element, broadcast it with a dot"))

"`t`, if it is a square matrix."
square_matrix(t::Tensor) = ndims(t) == 2 && size(t, 1) == size(t, 2) ? t :
    throw(DimensionMismatch("a tensor of size $(size(t)) is not a square matrix"))

"`f(args...)` for numbers and tensors of no dimensions. It is computed as `f.(args...)` would be."
as_numbers(f, args...) =
    f(map(x -> x isa Tensor ? stand_in(scalar_operand(x, f)) : x, args)...).tensor

Base.:+(t::Tensor) = t
Base.:-(t::Tensor) = neg(countable(t))
Base.:+(a::Tensor, b::Tensor) = (check_same_size(a, b); add(summands(a, b)...))
Base.:-(a::Tensor, b::Tensor) = (check_same_size(a, b); sub(summands(a, b)...))
Base.:*(t::Tensor, x::Number) = mul_scalar(widened(t, x), x)
Base.:*(x::Number, t::Tensor) = t * x
Base.:/(t::Tensor, x::Number) = div_scalar(floating(widened(t, x)), x)
Base.:/(x::Number, t::Tensor) = as_numbers(/, x, t)
Base.:\(x::Number, t::Tensor) = t / x
Base.:/(a::Tensor, b::Tensor) =
    ndims(b) == 0 ? quotient(promoted(a, b)...) : Base.copy(adjoint(adjoint(b) \ adjoint(a)))
Base.inv(t::Tensor) = ndims(t) == 0 ? reciprocal(floating(t)) : linalg_inv(floating(square_matrix(t)))
Base.exp(t::Tensor) = ndims(t) == 0 ? exp(floating(t)) : matrix_exp(floating(square_matrix(t)))
Base.:^(t::Tensor, n::Integer) = ndims(t) == 0 ? pow_scalar(t, n) :
    linalg_matrix_power(n < 0 ? floating(square_matrix(t)) : countable(square_matrix(t)), n)
Base.:^(a::Tensor, b::Tensor) = as_numbers(^, a, b)

for operator in (:+, :-, :^)
    @eval Base.$operator(t::Tensor, x::Number) = as_numbers($operator, t, x)
    @eval Base.$operator(x::Number, t::Tensor) = as_numbers($operator, x, t)
end

function Base.:*(a::Tensor, b::Tensor)
    rank_a, rank_b = ndims(a), ndims(b)
    (rank_a == 0 || rank_b == 0) && return mul(promoted(a, b)...)
    rank_a <= 2 && rank_b <= 2 ||
        throw(DimensionMismatch("`*` takes vectors and matrices; `matmul` takes batches of them"))
    size(a, 2) == size(b, 1) && (rank_a == 2 || rank_b == 2) || throw_product(a, b)
    return matmul(summands(rank_a == 1 ? unsqueeze(a, 2) : a, b)...)
end

function Base.:\(a::Tensor, b::Tensor)
    ndims(a) == 0 && return b / a
    ndims(a) <= 2 && ndims(b) in (1, 2) && size(a, 1) == size(b, 1) ||
        throw(DimensionMismatch("cannot solve sizes $(size(a)) and $(size(b))"))
    a, b = map(floating, promoted(a, b))
    ndims(a) == 2 && size(a, 1) == size(a, 2) && return linalg_solve(a, b)
    # The least-squares solution of least norm, on any device.
    solution = matmul(linalg_pinv(with_rank(a, 2)), b)
    return ndims(a) == ndims(b) == 1 ? squeeze(solution, 1) : solution
end

Base.:\(a::Tensor, b::AbstractArray) = a \ as_tensor(b)
Base.:/(a::AbstractArray, b::Tensor) = as_tensor(a) / b

for operator in (:+, :-)
    @eval Base.$operator(a::Tensor, b::AbstractArray) = $operator(a, as_tensor(b))
    @eval Base.$operator(a::AbstractArray, b::Tensor) = $operator(as_tensor(a), b)
end

"`J` as a matrix like `t`."
matrix_like(t::Tensor, J::LinearAlgebra.UniformScaling) =
    eye(size(square_matrix(t), 1), raw_dtype(t), raw_device(t)) * J.λ

for operator in (:+, :-)
    @eval Base.$operator(t::Tensor, J::LinearAlgebra.UniformScaling) = $operator(t, matrix_like(t, J))
    @eval Base.$operator(J::LinearAlgebra.UniformScaling, t::Tensor) = $operator(matrix_like(t, J), t)
end

Base.:*(t::Tensor, J::LinearAlgebra.UniformScaling) = t * J.λ
Base.:*(J::LinearAlgebra.UniformScaling, t::Tensor) = J.λ * t

# These take only a tensor of no dimensions. For a matrix, Julia's are not element-wise, or do not exist.
for name in (:abs, :abs2, :sign, :floor, :ceil, :round, :trunc, :sqrt, :exp2, :expm1, :log, :log2,
             :log10, :log1p, :sin, :cos, :tan, :asin, :acos, :atan, :sinh, :cosh, :tanh, :asinh,
             :acosh, :atanh, :angle, :deg2rad, :rad2deg)
    @eval Base.$name(t::Tensor) = as_numbers(Base.$name, t)
end

for name in (:isnan, :isinf, :isfinite)
    @eval Base.$name(t::Tensor) = Base.$name(scalar_operand(t, $name)[])
end

(::Type{T})(t::Tensor) where {T<:Number} = T(only(untracked(t)))
Base.convert(::Type{T}, t::Tensor) where {T<:Number} = convert(T, only(untracked(t)))

"What a comparison sees: an array, or a number for a tensor of no dimensions."
compared(t::Tensor, other) = ndims(t) == 0 && !(other isa AbstractArray) ? t[] : Array(t)
compared(x, other) = x

for (A, B) in ((Tensor, Tensor), (Tensor, AbstractArray), (AbstractArray, Tensor),
               (Tensor, Number), (Number, Tensor))
    for name in (:(==), :isequal, :<, :<=, :isless)
        @eval Base.$name(a::$A, b::$B) = $name(compared(a, b), compared(b, a))
    end
    @eval Base.isapprox(a::$A, b::$B; options...) =
        isapprox(compared(a, b), compared(b, a); options...)
end

Base.hash(t::Tensor, seed::UInt) = hash(compared(t, nothing), seed)

Base.iszero(t::Tensor) = !item(any(t))
Base.one(t::Tensor) = ndims(t) == 0 ? ones_like(t) : matrix_like(t, LinearAlgebra.I)
Base.float(t::Tensor) = floating(t)
Base.clamp!(t::Tensor, low::Number, high::Number) = t .= Base.clamp.(t, low, high)
