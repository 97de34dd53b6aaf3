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

Runs `f()` in mixed precision: operators on `device` (`"cpu"` or `"cuda"`) cast to `T` by the rules of
PyTorch's autocast. `T` is `Float16` or `"bfloat16"`, or `nothing` to turn casting off. Like
[`no_grad`](@ref), it applies to the thread and not only to the task.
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

"""
    get_rng_state(device="cpu")

A copy of the state of the default generator for `device`, as a tensor of bytes.
"""
get_rng_state(device::DeviceLike=CPU) = adopt(asked(C.tx_get_rng_state, Handle, c_device(device)))

"""
    set_rng_state!(state, device="cpu")

Restores the default generator for `device` to a state from [`get_rng_state`](@ref).
"""
set_rng_state!(state::TensorLike, device::DeviceLike=CPU) =
    check(C.tx_set_rng_state(as_tensor(state), c_device(device)))

"""
    Hook

A registered hook, as returned by [`register_hook`](@ref) and [`register_memory_hook`](@ref). Call
[`remove!`](@ref) to take it off. If you only drop this object, the hook stays registered.
"""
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

Calls `hook(grad)` whenever a backward pass has computed the gradient of `t`, and returns a
[`Hook`](@ref). If `hook` refers to `t`, neither is freed until you remove it.

`hook` must not write to `grad`. **Whatever it returns replaces the gradient**, so end it with
`nothing` if it only looks.
"""
function register_hook(hook, t::Tensor)
    callback = @cfunction(run_hook, Int32, (Ticket, Handle, Ptr{Handle}))
    # Throws for a released tensor now. After `keep`, that would keep `hook` for good.
    Base.unsafe_convert(Handle, t)
    return Hook(Resource(asked(C.tx_register_hook, Ptr{C.tx_hook}, t, callback, RETURN_TICKET[],
                               keep(hook))))
end

"Removes a [`Hook`](@ref). A second call does nothing."
remove!(hook::Hook) = check(C.tx_hook_remove(hook.handle))

"The library needs room for a function's outputs before it has run. It leaves the spare places null."
const MOST_OUTPUTS = 1024

function run_checkpointed(ticket::Ticket, given::Ptr{Handle}, given_count::Csize_t,
                          slots::Ptr{Handle}, room::Csize_t)::Int32
    return as_callback() do
        results = invokelatest(kept(ticket), borrowed(given, given_count))
        length(results) <= room || throw(ArgumentError(
            "checkpoint: the function gave more than $room tensors; stack some of them"))
        for (i, result) in enumerate(results)
            unsafe_store!(slots, retained(as_tensor(result)), i)
        end
    end
end

"""
    checkpoint(f, inputs...; preserve_rng_state=true)

Returns `f(inputs...)`, a tensor or a tuple of them, and frees its intermediate results to save memory.

The backward pass runs `f` again, with the same autocast and, if `preserve_rng_state` is set, the same
random numbers. So `f` must do the same work each time, and must not write to its inputs. Gradients
also reach any other tensors that it uses, such as a model's weights.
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
