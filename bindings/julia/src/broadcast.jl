# Dotted calls. The function runs only once. Each tensor is passed as an `Elements`, which acts like a
# number but applies every operation to the whole tensor. So a user's own function can be broadcast on
# any device, and autograd records it.

using Base.Broadcast: Broadcasted, BroadcastStyle

struct TensorStyle <: BroadcastStyle end

Base.broadcastable(t::Tensor) = t
Base.BroadcastStyle(::Type{Tensor}) = TensorStyle()
Base.BroadcastStyle(::TensorStyle, ::Broadcast.AbstractArrayStyle) = TensorStyle()
Base.BroadcastStyle(::TensorStyle, ::Broadcast.Style{Tuple}) = TensorStyle()

"Stands for every element of a tensor in a function that is being broadcast."
struct Elements
    tensor::Tensor
    "Whether the memory is an operand's, which a result must not share."
    is_borrowed::Bool
end

Elements(t::Tensor) = Elements(t, false)

"Wraps an operator's `result`. If that is just its operand `x`, it stays marked as borrowed."
derived(x::Elements, result::Tensor) = result === x.tensor ? x : Elements(result)

stand_in(t::Tensor) = Elements(t, true)
stand_in(A::AbstractArray) = ndims(A) == 0 ? A[] : stand_in(as_tensor(A))
stand_in(items::Tuple) = stand_in(collect(items))
stand_in(x::Ref) = x[]
stand_in(x) = x
stand_in(call::Broadcasted) = stand_in(Broadcast.materialize(call))

function stand_in(call::Broadcasted{TensorStyle})
    args = map(stand_in, call.args)
    return call.f(args...)
end

"Adds the shape of each operand in `x` to `shape`, by Julia's rule."
function widen_shape!(shape::Vector{Int}, x::Union{Tensor,AbstractArray})
    for dim in 1:ndims(x)
        extent = size(x, dim)
        dim > length(shape) && push!(shape, 1)
        extent == 1 || shape[dim] in (1, extent) || throw(DimensionMismatch(
            "cannot broadcast size $(size(x)) with size $((shape...,))"))
        extent == 1 || (shape[dim] = extent)
    end
    return shape
end
widen_shape!(shape::Vector{Int}, items::Tuple) = widen_shape!(shape, 1:length(items))
widen_shape!(shape::Vector{Int}, call::Broadcasted) = foldl(widen_shape!, call.args; init=shape)
widen_shape!(shape::Vector{Int}, _) = shape

function Broadcast.materialize(call::Broadcasted{TensorStyle})
    shape = widen_shape!(Int[], call)
    given = stand_in(call)
    result = tensor_of(given)
    # The function may have ignored an operand, or given one back.
    extents(result) == shape || return Base.copy(expand(result, shape))
    return given isa Elements && !given.is_borrowed ? result : Base.copy(result)
end

function source_for(shape::Vector{Int}, call::Broadcasted)
    widened = widen_shape!(Base.copy(shape), call)
    Base.all(dim -> widened[dim] == get(shape, dim, 1), eachindex(widened)) || throw(
        DimensionMismatch("cannot broadcast size $((widened...,)) into size $((shape...,))"))
    return stand_in(call)
end

function Broadcast.materialize!(target::Tensor, call::Broadcasted)
    source = source_for(extents(target), call)
    return source isa Number ? Base.fill!(target, source) : store!(target, tensor_of(source))
end

function Broadcast.materialize!(target::Selection, call::Broadcasted)
    source = source_for(selection_size(target.indices), call)
    source isa Number && (source = convert(eltype(target.tensor), source))
    return assign!(target.tensor, tensor_of(source), target.indices)
end

Broadcast.materialize!(target::AbstractArray, call::Broadcasted{TensorStyle}) =
    target .= collect(Broadcast.materialize(call))

Base.map(f, t::Tensor, others::Tensor...) =
    (foreach(other -> check_same_size(t, other), others); f.(t, others...))

tensor_of(x::Elements) = x.tensor
tensor_of(x::Union{Tensor,Number}) = as_tensor(x)

"The number `x` as a tensor to combine with `t`. `t` must already be `widened` for it."
function beside(x::Number, t::Tensor)
    is_integer(t) && return full((), convert(eltype(t), x), raw_dtype(t), raw_device(t))
    holds = x isa Real || eltype(t) <: Complex
    return full((), x, holds ? raw_dtype(t) : typeof(float(x)), raw_device(t))
end

operands(a::Elements, b::Elements) = aligned(promoted(a.tensor, b.tensor)...)
operands(a::Elements, b::Number) = (t = widened(a.tensor, b); (t, beside(b, t)))
operands(a::Number, b::Elements) = reverse(operands(b, a))

negation(t::Tensor) = eltype(t) === Bool ? bitwise_not(t) : throw(MethodError(!, (zero(eltype(t)),)))

function sign_of(t::Tensor)
    eltype(t) <: Complex && return sgn(t)
    is_integer(t) && return sign(t)
    # libtorch gives 0.0 for NaN and for -0.0.
    return where_cond(greater(abs(t), 0), sign(t), detach(t))
end

operator_named(name::Symbol) = getglobal(@__MODULE__, name)

const UNARY = (
    :- => neg ∘ countable, :+ => countable, :sign => sign_of, :! => negation, :~ => bitwise_not,
    :abs => (t -> eltype(t) <: Union{Bool,Unsigned} ? t : abs(t)),
    (name => (t -> is_integer(t) ? t : operator_named(name)(t)) for name in (:floor, :ceil, :round, :trunc))...,
    :conj => Base.conj, :real => Base.real,
    :imag => Base.imag, :zero => zeros_like, :one => ones_like, :float => floating,
    :abs2 => (t -> Base.real(mul(t, Base.conj(t)))), :iszero => logical_not,
    :inv => reciprocal ∘ floating, :exp => exp ∘ floating, :log => log ∘ floating,
    :sqrt => sqrt ∘ floating, :sin => sin ∘ floating, :cos => cos ∘ floating,
    :tanh => tanh ∘ floating,
    (name => operator_named(name) for name in (:isnan, :isinf, :isfinite, :signbit))...,
    (name => operator_named(name) ∘ floating for name in (
        :tan, :asin, :acos, :atan, :sinh, :cosh, :asinh, :acosh, :atanh, :exp2, :expm1, :log2,
        :log10, :log1p, :angle, :deg2rad, :rad2deg, :sinc))...,
    :exp10 => (t -> scalar_pow(10, floating(t))),
)

for (name, operator) in UNARY
    @eval Base.$name(x::Elements) = derived(x, $operator(x.tensor))
end

quotient(a::Tensor, b::Tensor) = div(floating(a), floating(b))

with_sign_of(a::Tensor, b::Tensor) = !is_integer(a) ? copysign(a, b) :
    where_cond(signbit(b), neg(abs(a)), abs(a))

const BINARY = (
    :+ => ((a, b) -> add(summands(a, b)...)), :- => ((a, b) -> sub(summands(a, b)...)),
    :* => mul, :/ => quotient, :^ => pow, :max => maximum, :min => minimum,
    :mod => remainder, :fld => floor_divide, :rem => fmod,
    :div => ((a, b) -> div_full(a, b; rounding_mode=:trunc)),
    :& => bitwise_and, :| => bitwise_or, :xor => bitwise_xor,
    :atan => ((a, b) -> atan2(floating(a), floating(b))),
    :hypot => ((a, b) -> hypot(floating(a), floating(b))), :copysign => with_sign_of,
    :gcd => gcd, :lcm => lcm,
)

for (name, operator) in BINARY,
    (A, B) in ((Elements, Elements), (Elements, Number), (Number, Elements))
    @eval Base.$name(a::$A, b::$B) = Elements($operator(operands(a, b)...))
end

Base.:^(x::Elements, n::Integer) = Elements(pow_scalar(x.tensor, n))
Base.muladd(a::Elements, b::Union{Elements,Number}, c::Union{Elements,Number}) = a * b + c
Base.clamp(x::Elements, low::Number, high::Number) =
    Elements(clamp(widened(widened(x.tensor, low), high), low, high))
Base.clamp(x::Elements, low, high) = Base.min(Base.max(x, low), high)

function Base.ifelse(mask::Elements, a, b)
    choices = a isa Number && b isa Number ? map(Tensor, promote(a, b)) : operands(a, b)
    return Elements(where_cond(condition(mask.tensor, :ifelse), choices...))
end

(::Type{T})(x::Elements) where {T<:Number} = derived(x, converted(x.tensor, T))
Base.convert(::Type{T}, x::Elements) where {T<:Number} = T(x)

for name in (:round, :floor, :ceil, :trunc)
    @eval Base.$name(::Type{T}, x::Elements) where {T<:Integer} = T(Base.$name(x))
end

unwrapped(x) = x isa Elements ? x.tensor : x

# `relu.(t)` is `relu(t)`.
for operator in ELEMENT_WISE
    @eval (::typeof($operator))(x::Elements, rest...) =
        Elements($operator(x.tensor, map(unwrapped, rest)...))
end
