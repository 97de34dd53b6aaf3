# usage: julia runtests.jl [FILE...]
# The expected values come from the same expression on plain arrays, or from a formula.

using LinearAlgebra, Statistics, TensorX, Test

const TX = TensorX

"Whether `f` gives on tensors the size and the values that it gives on the arrays themselves."
function agrees(@nospecialize(f), @nospecialize(arrays...))
    expected = f(map(deepcopy, arrays)...)
    got = f(map(Tensor ∘ deepcopy, arrays)...)
    got isa Tensor && (got = ndims(got) == 0 && expected isa Number ? got[] : Array(got))
    size(got) == size(expected) && (got == expected || got ≈ expected) && return true
    @error "They differ" got expected
    return false
end

"Whether `f` gives on tensors exactly the elements, and the element type, that it gives on arrays."
function matches(@nospecialize(f), @nospecialize(arrays...))
    expected, got = f(map(deepcopy, arrays)...), f(map(Tensor ∘ deepcopy, arrays)...)
    got isa Tensor && (got = expected isa Number ? got[] : Array(got))
    eltype(got) === eltype(expected) && isequal(got, expected) && return true
    @error "They differ" got expected
    return false
end

"Whether `f` throws an `E` on the arrays, and on tensors too."
throws_alike(E::Type, @nospecialize(f), @nospecialize(arrays...)) =
    all(form -> kind_of(() -> f(map(form ∘ deepcopy, arrays)...)) isa E, (identity, Tensor))

"The kind of the `TensorError` that `f` throws."
function kind_of(@nospecialize(f))
    try
        f()
    catch exception
        return exception isa TensorError ? exception.kind : exception
    end
    return :no_error
end

"Distinct values in no order."
scattered(shape...) = reshape([sin(3.0i) for i in 1:prod(shape)], shape)

const FILES = ["arrays", "indexing", "habits", "broadcast", "promotion", "sharing", "operators",
               "call", "autograd", "dlpack", "errors", "safetensors", "everyday",
               "kernels", "training", "names"]

@testset "TensorX" begin
    @testset "$name" for name in (isempty(ARGS) ? FILES : ARGS)
        include("$name.jl")
    end
end
