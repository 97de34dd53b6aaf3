# Optimizers, clipping and loss scaling.

public Optimizer, SGD, Adam, AdamW, LBFGS, add_group!, group_count, option, set_options!, set_lr!,
       zero_grad!, step!, clip_grad_norm!, clip_grad_value!, GradScaler, scale, unscale!, update!,
       get_scale

"""
    Optimizer

An optimizer made by [`SGD`](@ref), [`Adam`](@ref), [`AdamW`](@ref) or [`LBFGS`](@ref). It keeps its
parameters alive and updates them in place. Its keywords and its steps are those of `torch.optim`.

The parameters may be one tensor, a list of them, or a dictionary, which is sorted by name.
"""
struct Optimizer
    handle::Resource{C.tx_optimizer}
end

destroy(pointer::Ptr{C.tx_optimizer}) = C.tx_optimizer_release(pointer)
release!(optimizer::Optimizer) = release!(optimizer.handle)

parameter_list(t::Tensor) = HandleList((t,))
parameter_list(named::AbstractDict) =
    parameter_list([named[name] for name in Base.sort!(collect(keys(named)))])
# A `Dict` and a `Set` come in the order of their hashes, which may differ from one process to the next.
parameter_list(tensors::Base.ValueIterator{<:Dict}) = parameter_list(tensors.dict)
parameter_list(::Union{Set,IdSet}) = throw(ArgumentError(
    "parameters must be in a fixed order, which a set lacks; use a vector or a dictionary"))
function parameter_list(tensors)
    Base.all(t -> t isa Tensor, tensors) || throw(ArgumentError(
        "a parameter must be a Tensor, since an array has no gradient"))
    return HandleList(collect(Tensor, tensors))
end

"One of `torch.optim`'s keywords as the library's options."
function option_pairs(name::Symbol, value)
    if name === :betas
        length(value) == 2 || throw(ArgumentError("`betas` must be two numbers, not $(repr(value))"))
        return [:beta1 => value[1], :beta2 => value[2]]
    end
    name === :max_eval && value === nothing && return []
    name === :line_search_fn || return [name => value]
    value === nothing || Symbol(value) === :strong_wolfe || throw(ArgumentError(
        "`line_search_fn` must be `nothing` or `:strong_wolfe`, not $(repr(value))"))
    return [:strong_wolfe => value !== nothing]
end

function c_option(name::Symbol, value)
    value isa Union{Real,Tensor} || throw(ArgumentError("`$name` must be a number, not $(repr(value))"))
    # A symbol's text is never freed.
    return C.tx_optimizer_option(Base.unsafe_convert(Ptr{UInt8}, name), Float64(value))
end

c_options(keywords) = C.tx_optimizer_option[
    c_option(pair...) for keyword in keywords for pair in option_pairs(keyword...)]

function new_optimizer(kind, params, keywords)
    list, options = parameter_list(params), c_options(keywords)
    return Optimizer(Resource(asked(C.tx_optimizer_new, Ptr{C.tx_optimizer}, kind, list,
                                    length(list.handles), options, length(options))))
end

"""
    SGD(params; lr=1e-3, momentum=0, dampening=0, weight_decay=0, nesterov=false, maximize=false,
        capturable=false)

An [`Optimizer`](@ref) that takes the steps of `torch.optim.SGD`.
"""
SGD(params; options...) = new_optimizer(C.TX_OPTIMIZER_SGD, params, options)

"""
    Adam(params; lr=1e-3, betas=(0.9, 0.999), eps=1e-8, weight_decay=0, amsgrad=false,
         maximize=false, capturable=false, decoupled_weight_decay=false)

An [`Optimizer`](@ref) that takes the steps of `torch.optim.Adam`.
"""
Adam(params; options...) = new_optimizer(C.TX_OPTIMIZER_ADAM, params, options)

"""
    AdamW(params; lr=1e-3, betas=(0.9, 0.999), eps=1e-8, weight_decay=0.01, amsgrad=false,
          maximize=false, capturable=false)

An [`Optimizer`](@ref) that takes the steps of `torch.optim.AdamW`.
"""
AdamW(params; options...) = new_optimizer(C.TX_OPTIMIZER_ADAMW, params, options)

"""
    LBFGS(params; lr=1, max_iter=20, max_eval=nothing, tolerance_grad=1e-7, tolerance_change=1e-9,
          history_size=100, line_search_fn=nothing, maximize=false)

An [`Optimizer`](@ref) that takes the steps of `torch.optim.LBFGS`. Its [`step!`](@ref) needs a
closure. `line_search_fn` may be `:strong_wolfe`.
"""
LBFGS(params; options...) = new_optimizer(C.TX_OPTIMIZER_LBFGS, params, options)

"""
    add_group!(optimizer, params; options...)

Adds a group of parameters, with any options that differ from the optimizer's.
"""
function add_group!(optimizer::Optimizer, params; options...)
    list, given = parameter_list(params), c_options(options)
    check(C.tx_optimizer_add_group(optimizer.handle, list, length(list.handles), given, length(given)))
    return optimizer
end

"The number of an [`Optimizer`](@ref)'s groups."
group_count(optimizer::Optimizer) = Int(asked(C.tx_optimizer_group_count, Csize_t, optimizer.handle))

group_from_0(group::Integer) = group >= 1 ? group - 1 : throw(ArgumentError("`group` counts from 1, not $group"))

"""
    option(optimizer, name; group=1)

The value of one of a group's options, such as `:lr` or `:beta1`, as a `Float64`.
"""
option(optimizer::Optimizer, name::Symbol; group::Integer=1) =
    asked(C.tx_optimizer_get_option, Float64, optimizer.handle, group_from_0(group), name)

"""
    set_options!(optimizer; group=1, options...)

Changes some options of one group, for the steps from now on. [`set_lr!`](@ref) reaches every group.
"""
function set_options!(optimizer::Optimizer; group::Integer=1, options...)
    given = c_options(options)
    check(C.tx_optimizer_set_options(optimizer.handle, group_from_0(group), given, length(given)))
    return optimizer
end

"""
    set_lr!(optimizer, lr)

Sets the learning rate of every group.
"""
set_lr!(optimizer::Optimizer, lr::Real) = (check(C.tx_optimizer_set_lr(optimizer.handle, lr)); optimizer)

"""
    zero_grad!(optimizer; set_to_none=true)

Drops every parameter's gradient. With `set_to_none=false`, zeroes it in place instead.
"""
zero_grad!(optimizer::Optimizer; set_to_none::Bool=true) =
    (check(C.tx_optimizer_zero_grad(optimizer.handle, set_to_none)); optimizer)

function run_closure(ticket::Ticket, out::Ptr{Float64})::Int32
    return as_callback() do
        loss = invokelatest(kept(ticket))
        loss isa Union{Real,Tensor} || throw(ArgumentError(
            "step!: the closure must return the loss, not a $(typeof(loss))"))
        unsafe_store!(out, Float64(loss isa Tensor ? item(loss) : loss))
    end
end

"""
    step!(optimizer)
    step!(closure, optimizer)

Updates each parameter that has a gradient.

`closure()` must clear the gradients, compute them again and return the loss. `step!` then returns
the first such loss, as a `Float64`. If `closure` throws, the parameters and the state do not change.
"""
step!(optimizer::Optimizer) = check(C.tx_optimizer_step(optimizer.handle))

function step!(closure, optimizer::Optimizer)
    callback, ticket = @cfunction(run_closure, Int32, (Ticket, Ptr{Float64})), keep(closure)
    try
        return on_this_thread() do
            asked(C.tx_optimizer_step_with, Float64, optimizer.handle, callback, ticket)
        end
    finally
        return_ticket(ticket)
    end
end

"""
    clip_grad_norm!(params, max_norm; norm_type=2, error_if_nonfinite=false)

Scales the gradients so that their joint norm is at most `max_norm`. Returns the old norm, as a tensor.
"""
function clip_grad_norm!(params, max_norm::Real; norm_type::Real=2, error_if_nonfinite::Bool=false)
    list = parameter_list(params)
    return adopt(asked(C.tx_clip_grad_norm_, Handle, list, length(list.handles), max_norm, norm_type,
                       error_if_nonfinite))
end

"""
    clip_grad_value!(params, clip_value)

Clamps each element of the gradients to between `-clip_value` and `clip_value`.
"""
function clip_grad_value!(params, clip_value::Real)
    list = parameter_list(params)
    return check(C.tx_clip_grad_value_(list, length(list.handles), clip_value))
end

"""
    GradScaler(; init_scale=65536, growth_factor=2, backoff_factor=0.5, growth_interval=2000)

Scales the loss so that small `Float16` gradients survive. Each iteration looks like this:

```julia
backward(TensorX.scale(scaler, loss))
TensorX.step!(scaler, optimizer)  # skipped if a gradient overflowed
TensorX.update!(scaler)
```
"""
struct GradScaler
    handle::Resource{C.tx_grad_scaler}
end

GradScaler(; init_scale::Real=65536, growth_factor::Real=2, backoff_factor::Real=0.5,
           growth_interval::Integer=2000) =
    GradScaler(Resource(asked(C.tx_grad_scaler_new, Ptr{C.tx_grad_scaler}, init_scale, growth_factor,
                              backoff_factor, growth_interval)))

destroy(pointer::Ptr{C.tx_grad_scaler}) = C.tx_grad_scaler_release(pointer)
release!(scaler::GradScaler) = release!(scaler.handle)

"The loss times a [`GradScaler`](@ref)'s scale."
scale(scaler::GradScaler, loss::Tensor) = adopt(asked(C.tx_grad_scaler_scale, Handle, scaler.handle, loss))

"""
    unscale!(scaler, optimizer)

Divides the optimizer's gradients by the scale now, so that you can clip them before the step.
"""
unscale!(scaler::GradScaler, optimizer::Optimizer) =
    check(C.tx_grad_scaler_unscale(scaler.handle, optimizer.handle))

"""
    step!(scaler, optimizer)

Unscales the gradients, if you have not, and takes the step unless one is NaN or infinite.
"""
step!(scaler::GradScaler, optimizer::Optimizer) =
    check(C.tx_grad_scaler_step(scaler.handle, optimizer.handle))

"Ends a [`GradScaler`](@ref)'s iteration, and chooses the next one's scale."
update!(scaler::GradScaler) = check(C.tx_grad_scaler_update(scaler.handle))

"A [`GradScaler`](@ref)'s scale."
get_scale(scaler::GradScaler) = asked(C.tx_grad_scaler_get_scale, Float64, scaler.handle)

"""
    state_dict(optimizer)
    state_dict(scaler)

The state and options of an [`Optimizer`](@ref) or a [`GradScaler`](@ref), as a flat `Dict`. An
optimizer's moments and step counts are not copies, so the next step changes them.
"""
state_dict(optimizer::Optimizer) = named_tensors(C.tx_optimizer_state_dict, optimizer.handle)
state_dict(scaler::GradScaler) = named_tensors(C.tx_grad_scaler_state_dict, scaler.handle)

"""
    load_state_dict!(optimizer, state)
    load_state_dict!(scaler, state)

Copies in a [`state_dict`](@ref). If it does not fit, it throws and nothing changes.
"""
function load_state_dict!(target::Union{Optimizer,GradScaler}, state::AbstractDict)
    load = target isa Optimizer ? C.tx_optimizer_load_state_dict : C.tx_grad_scaler_load_state_dict
    load_named(load, target.handle, state)
    return target
end
