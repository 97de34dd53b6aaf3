# Turns the operators' arguments into what C takes: this is where counting from 1 ends.

const Maybe{T} = Union{T,Nothing}
const List = Union{Tuple,AbstractVector}

"What an operator may read as a tensor."
const TensorLike = Union{Tensor,AbstractArray,Number}

as_tensor(t::Tensor) = t
as_tensor(x::Number) = Tensor(x)
as_tensor(x::Union{AbstractIrrational,Rational}) = Tensor(Float64(x))
as_tensor(A::AbstractArray) = Tensor(is_strided(A) ? A : collect(A))

"A C array of handles, and the tensors that own them."
struct HandleList
    tensors::Vector{Tensor}
    handles::Vector{Handle}
end

function HandleList(list::List)
    tensors = Tensor[as_tensor(item) for item in list]
    return HandleList(tensors, Handle[Base.unsafe_convert(Handle, t) for t in tensors])
end

Base.unsafe_convert(::Type{Ptr{Handle}}, list::HandleList) = pointer(list.handles)

c_ints(items) = vec(Int64[item for item in items])
c_ints(item::Integer) = Int64[item]
c_floats(items) = Float64[item for item in items]

"One of an enum's names, or its number."
const Choice = Union{Symbol,AbstractString,Integer}

code_of(code::Integer, ::NamedTuple, ::Symbol) = code
code_of(choice::Choice, codes::NamedTuple, name::Symbol) = get(codes, Symbol(choice)) do
    throw(ArgumentError("`$name` must be one of $(keys(codes)), not :$choice"))
end

"Leaves out the results that are `nothing`. If only one remains, it is returned alone."
function present(results::NamedTuple)
    kept = (; (name => result for (name, result) in pairs(results) if result !== nothing)...)
    return length(kept) == 1 ? only(kept) : kept
end

"A dimension or position for C. A negative one counts from the end in both."
@inline from_0(n::Integer, name::Symbol) = n > 0 ? n - 1 : n < 0 ? n : throw_zero(name)

@noinline throw_zero(name::Symbol) = throw(ArgumentError("`$name` counts from 1, and cannot be 0"))

dims_from_0(dims) = c_ints(map(dim -> from_0(dim, :dims), dims))

"Julia's inclusive `stop` as the exclusive end that C takes."
past(stop::Integer) = stop >= 0 ? stop : stop == -1 ? typemax(Int64) : stop + 1

"Lowers integer positions or class labels by one, for C. Floats are probabilities, and stay as they are."
function indices_from_0(indices::TensorLike)
    t = as_tensor(indices)
    eltype(t) <: Union{Signed,Unsigned} || return t
    return sub_scalar(to_dtype(t, Int64), 1)
end

"Positions, a mask or nothing for each dimension, for C."
function index_list(list::List)
    tensors = Maybe{Tensor}[item === nothing ? item : indices_from_0(item) for item in list]
    handles = Handle[t === nothing ? NO_HANDLE : Base.unsafe_convert(Handle, t) for t in tensors]
    return HandleList(filter(!isnothing, tensors), handles)
end

indices_from_1(::Nothing) = nothing

# Not in place: the backward pass of `topk` and `sort` reads the indices that they gave.
function indices_from_1(indices::Tensor)
    result = add_scalar(indices, 1)
    release!(indices)
    return result
end

"`t` with dimensions of size 1 at its end, up to `rank`. libtorch would add them at the front."
@inline function padded(t::Tensor, rank::Int)
    own = ndims(t)
    return own == 0 || own >= rank ? t : with_rank(t, rank)
end

with_rank(t::Tensor, rank::Int) =
    ndims(t) >= rank ? t : unsqueeze_many(t, (ndims(t) + 1):rank)

"The operands, such that libtorch's broadcasting aligns their leading dimensions."
@inline function aligned(a::Tensor, b::Tensor)
    rank_a, rank_b = ndims(a), ndims(b)
    rank_a == rank_b && return a, b
    return padded(a, rank_b), padded(b, rank_a)
end

function aligned(operands::Maybe{TensorLike}...)
    tensors = map(x -> x === nothing ? x : as_tensor(x), operands)
    rank = Base.maximum(t -> t === nothing ? 0 : ndims(t), tensors)
    return map(t -> t === nothing ? t : padded(t, rank), tensors)
end

aligned_to(::Tensor, ::Nothing) = nothing

"`source`, such that libtorch broadcasts it to `target` as Julia would."
function aligned_to(target::Tensor, source::TensorLike)
    t, rank = as_tensor(source), ndims(target)
    while ndims(t) > rank && size(t, ndims(t)) == 1
        t = squeeze(t, -1)
    end
    return padded(t, rank)
end
