# Any operator of libtorch's, by name.

# Each of these adds to `roots` what its value points to.
c_value(::Nothing, roots) = C.tx_value_none()
c_value(::Missing, roots) = C.tx_value_default()
c_value(x::Number, roots) = C.tx_value_scalar(c_scalar(x))
c_value(T::Union{Type,C.tx_dtype}, roots) = C.tx_value_dtype(c_dtype(T))
c_value(device::C.tx_device, roots) = C.tx_value_device(device)
c_value(t::Tensor, roots) = C.tx_value_tensor(rooted(t, roots))
c_value(generator::Generator, roots) = C.tx_value_generator(rooted(generator, roots))
c_value(text::Union{AbstractString,Symbol}, roots) = C.tx_value_string(rooted(String(text), roots))

function c_value(list::List, roots)
    if !isempty(list) && Base.all(item -> item isa Signed, list)
        return C.tx_value_ints(rooted(c_ints(list), roots), length(list))
    end
    items = C.tx_value[c_value(item, roots) for item in list]
    return C.tx_value_list(rooted(items, roots), length(items))
end

c_value(x, roots) = throw(ArgumentError(
    "`call` cannot pass a $(typeof(x))" * (x isa AbstractArray ? "; use `Tensor(x)`" : "")))

rooted(object, roots::Vector{Any}) = (push!(roots, object); object)

function julia_value(value::C.tx_value)
    kind = value.kind
    kind == C.TX_KIND_NONE && return nothing
    kind == C.TX_KIND_TENSOR && return adopt(retained(value.tensor))
    kind == C.TX_KIND_STRING && return unsafe_string(Ptr{UInt8}(value.pointer))
    kind == C.TX_KIND_DTYPE && return type_or_name(value.dtype)
    kind == C.TX_KIND_DEVICE && return name_of(value.device)
    if kind == C.TX_KIND_LIST
        items = Ptr{C.tx_value}(value.pointer)
        return [julia_value(unsafe_load(items, i)) for i in 1:Int(value.count)]
    end
    C.TX_KIND_BOOL <= kind <= C.TX_KIND_COMPLEX && return number_of(value)
    throw(TensorError(:unsupported, "call: Julia has no form for a result of kind $kind"))
end

"""
    call(name, args...; keywords...)

Calls any operator in libtorch's dispatcher, such as `call("aten::add.Tensor", a, b; alpha=2)`.
It gives `nothing`, one result, or a tuple of them.

Everything is as in PyTorch: dimensions and indices count from 0, and broadcasting aligns the last
dimensions. A vector or a tuple is a list, `nothing` is `None`, `missing` is the parameter's default,
and a device, layout or memory format is its name.

A few operators, mostly those whose names start with `_` or end in `backward`, trust the sizes and
indices that they are given and may crash on others: pass only what PyTorch itself could pass.
"""
call(name::Union{AbstractString,Symbol}, @nospecialize(args...); keywords...) =
    call_with(String(name), Any[args...], Pair{Symbol,Any}[keywords...])

function call_with(name::String, args::Vector{Any}, keywords::Vector{Pair{Symbol,Any}})
    roots = Any[]
    values = C.tx_value[c_value(arg, roots) for arg in args]
    for (keyword, arg) in keywords
        push!(values, C.tx_value_keyword(keyword, c_value(arg, roots)::C.tx_value))
    end
    results = GC.@preserve roots received_list(C.tx_value, 4) do buffer, capacity, count
        C.tx_call(name, values, length(values), buffer, capacity, count)
    end
    try
        length(results) == 1 && return julia_value(results[1])
        return isempty(results) ? nothing : (Any[julia_value(result) for result in results]...,)
    finally
        foreach(i -> C.tx_value_release(Ref(results, i)), eachindex(results))
    end
end

"""
    schema(name)

An operator's parameters and results, in PyTorch's notation.
"""
function schema(name::AbstractString)
    operator = asked(C.tx_operator_find, Ptr{C.tx_operator}, name)
    return received_text((out...) -> C.tx_operator_schema(operator, out...))
end

"""
    operator_names()

The name of every operator that [`call`](@ref) reaches, sorted.
"""
operator_names() = String.(split(received_text(C.tx_operator_names)))

"""
    load_library(path)

Loads a library of custom operators for [`call`](@ref). It must have been built for the libtorch in
use, runs code as it loads, and stays loaded.
"""
load_library(path::AbstractString) = check(C.tx_load_library(path))
