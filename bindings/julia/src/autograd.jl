# Gradients of functions, and functions with gradients of their own.

function with_grad_enabled(f, flag::Bool)
    return on_this_thread() do
        before = is_grad_enabled()
        set_grad_enabled(flag)
        try
            return f()
        finally
            set_grad_enabled(before)
        end
    end
end

"""
    no_grad(f)

Runs `f()` without recording operators for autograd. The setting is the thread's: while `f` waits,
another task on the same thread sees it too.
"""
no_grad(f) = with_grad_enabled(f, false)

const IS_DIFFERENTIATING = Base.ScopedValues.ScopedValue(false)

"""
    value_and_gradient(f, args...)

`f(args...)`, and the tuple that [`gradient`](@ref) gives.
"""
function value_and_gradient(f, args::TensorLike...)
    is_nested = IS_DIFFERENTIATING[]
    return with_grad_enabled(true) do
        inputs = map(args) do arg
            t = as_tensor(arg)
            # An alias stays in the outer graph, and is told apart from other uses of `t`.
            is_nested && requires_grad(t) ? alias(t) : set_requires_grad(floating(t))
        end
        value = Base.ScopedValues.with(() -> f(inputs...), IS_DIFFERENTIATING => true)
        value isa Tensor && length(value) == 1 || throw(ArgumentError(
            "the function must give a tensor of one element, not a $(summary(value))"))
        requires_grad(value) || return value, map(zeros_like, inputs)
        found = gradients((value,), inputs, (), is_nested, is_nested)
        return is_nested ? value : detach(value), ntuple(i -> found[i], length(args))
    end
end

"""
    gradient(f, args...)

The gradient of `f(args...)`, a tensor of one element, for each of `args`: a tuple of tensors. No
`grad` changes. Inside another `gradient`, the result can be differentiated again.

```julia
dw, = gradient(w -> sum(abs2, w * x - y), w)
```
"""
gradient(f, args::TensorLike...) = value_and_gradient(f, args...)[2]

borrowed(handles::Ptr{Handle}, count::Integer) =
    (Tensor[adopt(retained(unsafe_load(handles, i))) for i in 1:count]...,)

as_list(results::Union{Tuple,AbstractVector{<:Maybe{Tensor}}}) = results
as_list(result) = (result,)

function run_backward(ticket::Ticket, inputs::Ptr{Handle}, input_count::Csize_t,
                      outputs::Ptr{Handle}, grad_outputs::Ptr{Handle}, output_count::Csize_t,
                      grad_inputs::Ptr{Handle})::Int32
    return as_callback() do
        results = as_list(invokelatest(kept(ticket), borrowed(inputs, input_count),
                                       borrowed(outputs, output_count),
                                       borrowed(grad_outputs, output_count)))
        length(results) == input_count || throw(ArgumentError(
            "the backward pass gave $(length(results)) gradients for $input_count inputs"))
        for (i, result) in enumerate(results)
            result === nothing || unsafe_store!(grad_inputs, retained(as_tensor(result)), i)
        end
    end
end

"""
    custom_function(forward, backward, inputs...)

`forward(inputs...)`, which runs without recording and gives a tensor, an array or a tuple of them,
with `backward` as its backward pass.

`backward(inputs, outputs, grad_outputs)` takes three tuples of tensors, and gives a gradient or
`nothing` for each input. What it throws comes out of the call that ran the backward pass. It should
use the `outputs` that it is given: a closure that holds the result keeps it alive for good.

```julia
cube(x) = custom_function(x -> x .^ 3, ((x,), _, (dy,)) -> 3 .* x .^ 2 .* dy, x)
```
"""
function custom_function(forward, backward, inputs::TensorLike...)
    given = HandleList(inputs)
    result = no_grad(() -> forward(given.tensors...))
    outputs = HandleList(as_list(result))
    attached = Vector{Handle}(undef, length(outputs.handles))
    callback = @cfunction(run_backward, Int32, (Ticket, Ptr{Handle}, Csize_t, Ptr{Handle},
                                                Ptr{Handle}, Csize_t, Ptr{Handle}))
    check(C.tx_attach_backward(callback, RETURN_TICKET[], keep(backward), given, length(inputs),
                               outputs, length(attached), attached))
    tensors = Tensor[adopt(handle) for handle in attached]
    return as_list(result) === result ? (tensors...,) : only(tensors)
end
