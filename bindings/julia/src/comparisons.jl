# Dotted comparisons. As in Julia, neither side is first rounded or wrapped to the other's type.

function comparands(a::Elements, b::Elements)
    s, t = aligned(a.tensor, b.tensor)
    raw_dtype(s) == raw_dtype(t) && return s, t
    is_integer(s) && is_integer(t) && return promoted(s, t)
    T = eltype(s) <: Complex || eltype(t) <: Complex ? ComplexF64 : Float64
    return as_type(s, T), as_type(t, T)
end

function comparands(a::Elements, x::Number)
    t, T = a.tensor, eltype(a.tensor)
    if T <: Integer && x isa Real
        isinteger(x) && typemin(T) <= x <= typemax(T) && return t, beside(x, t)
        # Float64 may round the largest elements, but never as far as an infinity.
        x = x < typemin(T) ? -Inf : x > typemax(T) ? Inf : x
    elseif raw_dtype(t) == c_dtype(T) && x isa Real && T(x) == x
        return t, beside(x, t)
    end
    wide = as_type(t, T <: Complex || x isa Complex ? ComplexF64 : Float64)
    return wide, beside(x, wide)
end

comparands(x::Number, b::Elements) = reverse(comparands(b, x))

is_complex(x::Elements) = eltype(x.tensor) <: Complex
is_complex(x::Number) = x isa Complex

for (A, B) in ((Elements, Elements), (Elements, Number), (Number, Elements))
    for (name, operator) in (:(==) => equal, :!= => not_equal, :< => less, :<= => less_equal)
        @eval Base.$name(a::$A, b::$B) = Elements($operator(comparands(a, b)...))
    end
    @eval function Base.isequal(a::$A, b::$B)
        is_complex(a) || is_complex(b) ||
            return ((a == b) & (signbit(a) == signbit(b))) | (isnan(a) & isnan(b))
        return isequal(Base.real(a), Base.real(b)) & isequal(Base.imag(a), Base.imag(b))
    end
    @eval Base.isless(a::$A, b::$B) =
        (a < b) | (!isnan(a) & isnan(b)) | ((a == b) & signbit(a) & !signbit(b))
end
