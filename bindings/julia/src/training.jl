# Autocast, the random state, gradient hooks and checkpoints.

public autocast, autocast_dtype, get_rng_state, set_rng_state!, Hook, register_hook, remove!,
       checkpoint

# Autocast is the same for every GPU, so naming one needs no driver.
autocast_device(device::DeviceLike) = c_device(device in ("cuda", :cuda) ? "cuda:0" : device)

function c_autocast_dtype(device::C.tx_device)
    enabled = Ref(false)
    found = asked(C.tx_autocast_dtype, C.tx_dtype, device, enabled)
    return enabled[] ? found : nothing
end

set_autocast(device::C.tx_device, T::Maybe{DTypeLike}) =
    check(C.tx_set_autocast(device, T === nothing ? C_NULL : Ref(c_dtype(T))))

"The type that this thread's operators cast to on `\"cpu\"` or `\"cuda\"`, or `nothing`."
function autocast_dtype(device::DeviceLike)
    found = c_autocast_dtype(autocast_device(device))
    return found === nothing ? nothing : type_or_name(found)
end

"""
    autocast(f, device, T)

Runs `f()` with operators on `"cpu"` or `"cuda"` cast to `Float16` or `"bfloat16"`, as PyTorch's
autocast does, or with none cast if `T` is `nothing`. The setting is the thread's, as for `no_grad`.
"""
autocast(f, device::DeviceLike, T::Maybe{DTypeLike}) = on_this_thread() do
    place = autocast_device(device)
    before = c_autocast_dtype(place)
    set_autocast(place, T)
    try
        return f()
    finally
        set_autocast(place, before)
    end
end

"The place that the process's own generator for `device` has reached, as a tensor of bytes."
get_rng_state(device::DeviceLike=CPU) = adopt(asked(C.tx_get_rng_state, Handle, c_device(device)))

"Makes that generator go on from a place that [`get_rng_state`](@ref) gave."
set_rng_state!(state::TensorLike, device::DeviceLike=CPU) =
    check(C.tx_set_rng_state(as_tensor(state), c_device(device)))

"What [`register_hook`](@ref) and [`register_memory_hook`](@ref) give, for [`remove!`](@ref)."
struct Hook
    handle::Resource{C.tx_hook}
end

destroy(pointer::Ptr{C.tx_hook}) = C.tx_hook_release(pointer)

function run_hook(ticket::Ticket, gradient::Handle, replacement::Ptr{Handle})::Int32
    return as_callback() do
        result = invokelatest(kept(ticket), adopt(retained(gradient)))
        result === nothing || unsafe_store!(replacement, retained(as_tensor(result)))
    end
end

"""
    register_hook(hook, t)

Runs `hook(grad)` whenever a backward pass has computed the gradient of `t`. It must not write to
`grad`, and gives `nothing` or a gradient to use in its place.
"""
function register_hook(hook, t::Tensor)
    callback = @cfunction(run_hook, Int32, (Ticket, Handle, Ptr{Handle}))
    Base.unsafe_convert(Handle, t)
    return Hook(Resource(asked(C.tx_register_hook, Ptr{C.tx_hook}, t, callback, RETURN_TICKET[],
                               keep(hook))))
end

"Removes a [`Hook`](@ref). A second call does nothing."
remove!(hook::Hook) = check(C.tx_hook_remove(hook.handle))

"The library wants the number of a function's outputs before the function has run."
const MOST_OUTPUTS = 1024

function run_checkpointed(ticket::Ticket, given::Ptr{Handle}, given_count::Csize_t,
                          slots::Ptr{Handle}, room::Csize_t)::Int32
    return as_callback() do
        results = invokelatest(kept(ticket), borrowed(given, given_count))
        length(results) <= room || throw(ArgumentError("the function gave more than $room tensors"))
        for (i, result) in enumerate(results)
            unsafe_store!(slots, retained(as_tensor(result)), i)
        end
    end
end

"""
    checkpoint(f, inputs...; preserve_rng_state=true)

`f(inputs...)`, a tensor or a tuple of them, which the backward pass runs again in place of keeping
its inner results. Gradients also reach the tensors that `f` uses without being given them. `f` must
do the same work each time, and must not write to its inputs.
"""
function checkpoint(f, tensors::TensorLike...; preserve_rng_state::Bool=true)
    given, is_list = HandleList(tensors), Ref(false)
    function listed(args)
        result = f(args...)
        is_list[] = as_list(result) === result
        return as_list(result)
    end
    slots = Vector{Handle}(undef, MOST_OUTPUTS)
    callback = @cfunction(run_checkpointed, Int32, (Ticket, Ptr{Handle}, Csize_t, Ptr{Handle}, Csize_t))
    on_this_thread() do
        check(C.tx_checkpoint(callback, RETURN_TICKET[], keep(listed), given, length(tensors),
                              preserve_rng_state, slots, MOST_OUTPUTS))
    end
    results = Tensor[adopt(handle) for handle in slots if handle != NO_HANDLE]
    return is_list[] ? (results...,) : only(results)
end
