# Models from PyTorch, and files of weights.

export Program, load_weights
public input_count, output_count, inputs, outputs, program_kind, forward, parameters, buffers,
       set_requires_grad!, state_dict, load_state_dict!, save, method_names, method, set_training!

"""
    Program(path_or_bytes; model=nothing, device="cpu")

A model from `torch.export.save`, `torch.jit.save` or AOTInductor. `model` names one of several in a
`.pt2` file, or a method of a TorchScript module. Each is a program, and a compiled package holds
native code, so load only one that you trust.

`program(inputs...)` takes the tensors or arrays in the order of the flattened Python arguments, and
gives a vector of tensors. Their values are as in Python: an index among them counts from 0.
Autograd records it. A compiled package has no gradient, so [`gradient`](@ref) through one throws.
[`call`](@ref) takes nested values.
"""
struct Program
    loaded::Resource{C.tx_program}
end

new_program(make, subject...) = Program(Resource(asked(make, Ptr{C.tx_program}, subject...)))

Program(path::AbstractString; model::Maybe{AbstractString}=nothing, device::DeviceLike=CPU) =
    new_program(C.tx_program_load, path, something(model, C_NULL), c_device(device))

Program(bytes::DenseVector{UInt8}; model::Maybe{AbstractString}=nothing, device::DeviceLike=CPU) =
    new_program(C.tx_program_from_bytes, bytes, length(bytes), something(model, C_NULL),
                c_device(device))

destroy(pointer::Ptr{C.tx_program}) = C.tx_program_release(pointer)
release!(program::Program) = release!(program.loaded)

"What a [`Program`](@ref) was loaded from: `:exported`, `:torchscript` or `:compiled`."
program_kind(program::Program) =
    (:exported, :torchscript, :compiled)[asked(C.tx_program_kind, Int32, program.loaded)]

"The number of tensors that a [`Program`](@ref) takes."
input_count(program::Program) = Int(asked(C.tx_program_input_count, Csize_t, program.loaded))

"The number of tensors that a [`Program`](@ref) gives."
output_count(program::Program) = Int(asked(C.tx_program_output_count, Csize_t, program.loaded))

function run_flat(run, program::Program, tensors)
    given = HandleList(tensors)
    return received_tensors(adopt, output_count(program)) do buffer, capacity, count
        run(program.loaded, given, length(tensors), buffer, capacity, count)
    end
end

refuse_gradient(_...) = throw(ArgumentError(
    "a compiled package has no gradient; load the archive from torch.export.save instead, or " *
    "detach the package's inputs to treat its results as constants"))

function (program::Program)(tensors::TensorLike...)
    program_kind(program) === :compiled || return forward(program, tensors...)
    run() = run_flat(C.tx_program_run, program, tensors)
    # Outside `gradient` the results stay plain tensors, and the library warns of a lost gradient.
    IS_DIFFERENTIATING[] && is_grad_enabled() || return run()
    sources = filter(t -> t isa Tensor && requires_grad(t), tensors)
    isempty(sources) && return run()
    # Only a backward pass that reaches the package fails.
    return Tensor[custom_function((_...) -> run(), refuse_gradient, sources...)...]
end

"As `program(tensors...)`, but a compiled package refuses an input that requires a gradient."
forward(program::Program, tensors::TensorLike...) = run_flat(C.tx_program_forward, program, tensors)

function c_items(make, items, roots)
    values = C.tx_value[c_nested(item, roots) for item in items]
    return make(rooted(values, roots), length(values))
end

c_nested(x, roots) = c_value(x, roots)
c_nested(array::AbstractArray{<:Number}, roots) = c_value(Tensor(array), roots)
c_nested(items::Union{Tuple,AbstractVector}, roots) = c_items(C.tx_value_tuple, items, roots)
c_nested(array::AbstractVector{<:Number}, roots) = c_value(Tensor(array), roots)
c_nested(entries::Union{AbstractDict,NamedTuple}, roots) =
    c_items(C.tx_value_dict, Iterators.flatten(pairs(entries)), roots)

function julia_nested(value::C.tx_value)
    value.kind in (C.TX_KIND_LIST, C.TX_KIND_TUPLE, C.TX_KIND_DICT) || return julia_value(value)
    items = [julia_nested(unsafe_load(Ptr{C.tx_value}(value.pointer), i)) for i in 1:Int(value.count)]
    value.kind == C.TX_KIND_LIST && return items
    value.kind == C.TX_KIND_TUPLE && return (items...,)
    return Dict(items[i] => items[i + 1] for i in 1:2:length(items))
end

"The nested value that `ask(subject..., out)` gives."
function asked_nested(ask, subject...)
    out = Ref(asked(ask, C.tx_value, subject...))
    try
        return julia_nested(out[])
    finally
        C.tx_value_release(out)
    end
end

"""
    call(program::Program, args...; keywords...)

Calls the model as Python would, and gives its nested result. Autograd records it. An array of
numbers is a tensor, a tuple or another vector is a tuple or list, a dictionary or named tuple is a
dict, and `nothing` is `None`.
"""
function call(program::Program, @nospecialize(args...); keywords...)
    roots = Any[]
    values = C.tx_value[c_nested(arg, roots) for arg in args]
    for (keyword, arg) in keywords
        push!(values, C.tx_value_keyword(keyword, c_nested(arg, roots)::C.tx_value))
    end
    return GC.@preserve roots asked_nested(C.tx_program_call, program.loaded, values, length(values))
end

"""
A `Dict` for each input of a [`Program`](@ref), with its `"name"`, `"type"`, `"dtype"`, `"shape"`,
the `"min"` and `"max"` of each dimension, and any fixed `"value"`. A dimension that may vary is a
string in the shape. What the file does not state is `nothing`.
"""
inputs(program::Program) = asked_nested(C.tx_program_inputs, program.loaded)

"As [`inputs`](@ref), for the outputs."
outputs(program::Program) = asked_nested(C.tx_program_outputs, program.loaded)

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
code. A nested checkpoint gives its tensors, with their keys and positions joined by dots, and a
file that is one tensor gives it the empty name. They are read-only and mapped as for
[`Safetensors`](@ref), or writable copies if there is a `device`.
"""
load_weights(path::AbstractString; device::Maybe{DeviceLike}=nothing) =
    named_tensors(C.tx_weights_open, path; device)

load_weights(bytes::DenseVector{UInt8}; device::Maybe{DeviceLike}=nothing) =
    named_tensors(C.tx_weights_from_bytes, bytes, length(bytes); device)

"A `Dict` of a [`Program`](@ref)'s own parameters, by PyTorch's names. A tied one comes once."
parameters(program::Program) = named_tensors(C.tx_program_parameters, program.loaded)

"A `Dict` of a [`Program`](@ref)'s own buffers, by PyTorch's names."
buffers(program::Program) = named_tensors(C.tx_program_buffers, program.loaded)

"A [`Program`](@ref)'s parameters and persistent buffers, on its memory but outside any graph."
state_dict(program::Program) = named_tensors(C.tx_program_state_dict, program.loaded)

"Sets whether a [`Program`](@ref)'s parameters require gradients. At first they do not."
set_requires_grad!(program::Program, flag::Bool=true) =
    (check(C.tx_program_set_requires_grad(program.loaded, flag)); program)

"Copies tensors or arrays into every tensor of [`state_dict`](@ref), or else changes nothing."
function load_state_dict!(program::Program, state::Union{AbstractDict,NamedTuple})
    names = c_strings(keys(state))
    GC.@preserve names check(C.tx_program_load_state_dict(
        program.loaded, Base.unsafe_convert(Ptr{Cstring}, names),
        HandleList(collect(Any, values(state))), length(state)))
    return program
end

"Saves a [`Program`](@ref) with its present weights. A failure leaves the old file whole."
save(program::Program, path::AbstractString) = check(C.tx_program_save(program.loaded, path))

"The names of a TorchScript module's methods. Another [`Program`](@ref) has only `\"forward\"`."
method_names(program::Program) = String[asked_nested(C.tx_program_method_names, program.loaded)...]

"A [`Program`](@ref) that runs another method of the same module, on the same weights."
method(program::Program, name::AbstractString) =
    new_program(C.tx_program_method, program.loaded, name)

"Puts a TorchScript module in training or evaluation mode. Another [`Program`](@ref) refuses."
set_training!(program::Program, flag::Bool) =
    (check(C.tx_program_set_training(program.loaded, flag)); program)
