# Indexing, as for an Array.

"Whether autograd would record an operator on `t`."
is_tracked(t::Tensor) = requires_grad(t) && is_grad_enabled()

"The indices in plain forms: each an `Int`, or an array of `Int` or of `CartesianIndex`."
function plain_indices(t::Tensor, @nospecialize(indices::Tuple))
    plain = Any[]
    for index in indices
        index isa Tensor && (index = ndims(index) == 0 ? index[] : Array(index))
        if index isa CartesianIndex
            append!(plain, Tuple(index))
        elseif index isa AbstractArray{Bool} && ndims(index) > 1
            length(indices) == 1 && size(index) == size(t) || throw(BoundsError(t, indices))
            push!(plain, findall(vec(index)))
        elseif index isa AbstractArray{<:CartesianIndex} && length(indices) == 1
            push!(plain, LinearIndices(t)[index])
        else
            push!(plain, index)
        end
    end
    for dim in eachindex(plain)
        extent = length(plain) == 1 ? length(t) : size(t, dim)
        plain[dim] = plain_index(plain[dim], extent)
        checkindex(Bool, Base.OneTo(extent), plain[dim]) || throw(BoundsError(t, indices))
        plain[dim] isa AbstractVector{Bool} && (plain[dim] = findall(plain[dim]))
    end
    if length(plain) != 1
        Base.all(dim -> size(t, dim) == 1, (length(plain) + 1):ndims(t)) ||
            throw(BoundsError(t, indices))
        append!(plain, Iterators.repeated(1, Base.max(0, ndims(t) - length(plain))))
    end
    return plain
end

plain_index(::Colon, extent::Int) = 1:extent
plain_index(index::Union{Signed,Unsigned}, ::Int) = Int(index)
plain_index(index::AbstractArray{<:Integer}, ::Int) = index
plain_index(index, ::Int) = throw(ArgumentError("a tensor cannot be indexed by a $(typeof(index))"))

is_slice(index) = index isa Int || (index isa AbstractRange && step(index) > 0)

"The part of `t` that one plain index for each dimension names: a view if each `is_slice`."
function selected(t::Tensor, indices::Vector{Any})
    t = with_rank(t, length(indices))
    for dim in length(indices):-1:1
        index = indices[dim]
        t = if index isa Int
            select(t, dim, index)
        elseif isempty(index) && ndims(index) == 1
            slice(t, dim, 1, 0)
        elseif is_slice(index)
            slice(t, dim, first(index), last(index), step(index))
        else
            picked, shape = index_select(t, dim, vec(index)), extents(t)
            splice!(shape, dim, size(index))
            ndims(index) == 1 ? picked : reshaped(picked, shape)
        end
    end
    return t
end

is_linear(t::Tensor, indices::Vector{Any}) = length(indices) == 1 && ndims(t) != 1

"One position for each dimension, for the `n`-th element."
function position_of(t::Tensor, n::Int)
    position = Any[]
    for extent in extents(t)
        push!(position, mod1(n, extent))
        n = cld(n, extent)
    end
    return position
end

"The indices, with a lone integer among them spread over the dimensions."
function resolved(t::Tensor, @nospecialize(indices::Tuple))
    plain = plain_indices(t, indices)
    return is_linear(t, plain) && plain[1] isa Int ? position_of(t, plain[1]) : plain
end

function element(t::Tensor, position::Vector{Any})
    T = eltype(t)
    if !is_addressable(t) || raw_dtype(t) != c_dtype(T)
        return convert(T, item(selected(t, position)))
    end
    offset = 0
    for (i, step) in zip(position, steps_of(t))
        offset += (i::Int - 1) * step
    end
    return GC.@preserve t unsafe_load(Ptr{T}(data_ptr(t)), offset + 1)
end

"""
    t[indices...]

A copy of the elements that `indices` name, as for an `Array`; a tensor of integers or of bools may
be an index too. Integers alone give a number, but where autograd is recording `t` they give a tensor
of no dimensions, so that the gradient flows. `t[]` is always a number.
"""
function Base.getindex(t::Tensor, @nospecialize(indices...))
    plain = resolved(t, indices)
    if Base.all(index -> index isa Int, plain) && (isempty(indices) || !is_tracked(t))
        return element(t, plain)
    end
    part = selected(is_linear(t, plain) ? vec(t) : t, plain)
    return Base.all(is_slice, plain) ? Base.copy(part) : part
end

function is_viewable(t::Tensor, plain::Vector{Any})
    return Base.all(is_slice, plain) && (!is_linear(t, plain) || is_column_major(t))
end

function Base.view(t::Tensor, @nospecialize(indices...))
    plain = resolved(t, indices)
    is_viewable(t, plain) || throw(ArgumentError(
        "a view of a tensor takes integers, colons and rising ranges, one for each dimension; " *
        "`t[...]` makes a copy"))
    return selected(is_linear(t, plain) ? vec(t) : t, plain)
end

selection_size(plain::Vector{Any}) = Int[extent for index in plain for extent in size(index)]

"Writes `source`, which has the selection's size or is broadcast to it."
function assign!(t::Tensor, source::Tensor, plain::Vector{Any})
    source = convertible(source, eltype(t))
    if is_viewable(t, plain)
        copy!(selected(is_linear(t, plain) ? vec(t) : t, plain), source)
        return t
    end
    # The selected elements, each by its place in column-major order and then along each dimension.
    places, spacing = [0], 1
    for (dim, index) in enumerate(plain)
        places = Int[place + spacing * (i - 1) for i in index for place in places]
        spacing *= size(t, dim)
    end
    positions = Tensor[]
    for extent in extents(t)
        push!(positions, to_device_of(Tensor(places .% extent .+ 1), t))
        places .÷= extent
    end
    values = vec(expand(source, selection_size(plain)))
    index_put!(t, positions, to_dtype(to_device_of(values, t), raw_dtype(t)))
    return t
end

function Base.setindex!(t::Tensor, x::TensorLike, @nospecialize(indices...))
    plain = resolved(t, indices)
    shape = selection_size(plain)
    if x isa Number
        isempty(shape) || throw(ArgumentError("to set many elements to one value, use `.=`"))
        x = convert(eltype(t), x)
    end
    source = as_tensor(x)
    same = filter(!=(1), extents(source)) == filter(!=(1), shape)
    same || (ndims(source) == 1 && length(source) == Base.prod(shape)) ||
        throw(DimensionMismatch("cannot assign size $(size(source)) to size $((shape...,))"))
    return assign!(t, extents(source) == shape ? source : reshape(source, shape), plain)
end

"The left side of `t[indices...] .= x` where that is no view."
struct Selection
    tensor::Tensor
    indices::Vector{Any}
end

function Base.dotview(t::Tensor, @nospecialize(indices...))
    plain = resolved(t, indices)
    return is_viewable(t, plain) ? Base.view(t, indices...) : Selection(t, plain)
end

# For `@views`.
function Base.maybeview(t::Tensor, @nospecialize(indices...))
    plain = resolved(t, indices)
    is_element = Base.all(index -> index isa Int, plain)
    return !is_element && is_viewable(t, plain) ? Base.view(t, indices...) : t[indices...]
end

Base.iterate(t::Tensor, i::Int=1) = i > length(t) ? nothing : (t[i], i + 1)

# The rank is not part of the type, so only an instance can tell a comprehension its shape.
Base.IteratorSize(t::Tensor) = Base.HasShape{ndims(t)}()
Base.IteratorSize(items::Base.Generator{Tensor}) = Base.IteratorSize(items.iter)

Base.last(t::Tensor) = t[end]
Base.only(t::Tensor) = length(t) == 1 ? t[] :
    throw(ArgumentError("the tensor has $(length(t)) elements, not one"))
