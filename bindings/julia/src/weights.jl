# Tensors by name: files of weights, and the state of a program or an optimizer.

public load_weights, state_dict, load_state_dict!

destroy(pointer::Ptr{C.tx_weights}) = C.tx_weights_release(pointer)

"The tensors of the handle that `open(subject..., out)` gives, or copies of them on `device`."
function named_tensors(open, subject...; device=nothing)
    weights = Resource(asked(open, Ptr{C.tx_weights}, subject...))
    tensor(name) = device === nothing ? adopt(asked(C.tx_weights_get, Handle, weights, name)) :
                   adopt(asked(C.tx_weights_copy, Handle, weights, name, c_device(device)))
    try
        return Dict{String,Tensor}(
            name => tensor(name) for name in strings_in(C.tx_weights_names, weights))
    finally
        release!(weights)
    end
end

"""
    load_weights(path_or_bytes; device=nothing)

A `Dict` of every tensor in a safetensors, `torch.save`, `.npy` or `.npz` file. A pickle never runs
code. In a nested checkpoint, a tensor's name is the keys and positions that lead to it, joined by
dots. If the file is a single tensor, its name is `""`.

With a `device`, the tensors are writable copies. Without one they are read-only and mapped from the
file, which must not be overwritten in place while they live.
"""
load_weights(path::AbstractString; device::Maybe{DeviceLike}=nothing) =
    named_tensors(C.tx_weights_open, path; device)

load_weights(bytes::DenseVector{UInt8}; device::Maybe{DeviceLike}=nothing) =
    named_tensors(C.tx_weights_from_bytes, bytes, length(bytes); device)

"Calls `load(handle, names, tensors, count)` on the entries of `state`."
function load_named(load, handle::Resource, state::Union{AbstractDict,NamedTuple})
    names = c_strings(keys(state))
    GC.@preserve names check(load(handle, Base.unsafe_convert(Ptr{Cstring}, names),
                                  HandleList(collect(Any, values(state))), length(state)))
end
