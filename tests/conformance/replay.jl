# How the replay in Julia makes its inputs from arrays, and prints each type of result.

import TensorX as TX
using TensorX: Tensor

function input(T::Type, words::Vector{UInt64}, dtype, shape, steps, read_only)
    memory = collect(reinterpret(T, words))
    # Without strides the elements are row-major, which is the transpose of Julia's order.
    rows() = PermutedDimsArray(reshape(memory, reverse(shape)...), length(shape):-1:1)
    t = steps === nothing ? Tensor(rows(); read_only) :
        TX.call("as_strided", Tensor(memory), shape, steps)
    return TX.to_dtype(t, dtype)
end

"Positions and classes count from 1. Masks and probabilities stay as they are."
from_1(t::Tensor) = eltype(t) <: Signed ? TX.add_scalar(t, 1) : t
from_1(::Nothing) = nothing

word(x::Real) = reinterpret(UInt64, Float64(x))
json(items) = "[" * join(items, ", ") * "]"

function shown(t::Tensor, kind)
    kind in (:indices, :index_tensors) && (t = TX.sub_scalar(t, 1))
    name = TX.received_text((out...) -> TX.C.tx_dtype_name(TX.raw_dtype(t), out...))
    T = name[1] == 'c' ? ComplexF64 : name[1] == 'u' ? UInt64 :
        occursin("float", name) ? Float64 : Int64
    A = Array(TX.to_dtype(TX.detach(t), T))
    words = UInt64[]
    for index in CartesianIndices(reverse(size(A)))
        x = A[reverse(Tuple(index))...]
        append!(words, T <: Integer ? x % UInt64 : T <: Real ? word(x) : word.(reim(x)))
    end
    layout = """ "shape": $(json(size(t))), "strides": $(json(strides(t)))"""
    return """{"dtype": "$name", $layout, "words": $(json(words))}"""
end

shown(list::Vector{Tensor}, kind) = json(shown(t, kind) for t in list)
shown(::Nothing, kind) = "null"

function shown(x::Number, kind)
    kind === :scalar || return x isa Float64 ? """{"real": $(word(x))}""" : string(x)
    tag = findfirst(T -> x isa T, (Bool, Int64, UInt64, Float64, ComplexF64))
    fields = tag, x isa Integer ? x % UInt64 : 0, word(real(x)), word(imag(x))
    return """{"scalar": $(json(fields))}"""
end

"Runs `f`, prints its results of the `kinds` given by name, and gives them."
function step(@nospecialize(f), kinds::Vector, is_shown::Bool)
    found = try
        f()
    catch error
        error isa TX.TensorError || rethrow()
        println("""{"statuses": [$(findfirst(==(error.kind), TX.ERROR_KINDS))]}""")
        return nothing
    end
    # A result that was not asked for is left out, and a lone one has no tuple around it.
    results = Any[found isa NamedTuple ? get(found, name, nothing) : at == 1 ? found : nothing
                  for (at, (name, _)) in enumerate(kinds)]
    println(json(shown(results[at], kinds[at][2]) for at in 1:(is_shown * length(kinds))))
    return results
end
