# Models from PyTorch.

export Program
public input_count, output_count, inputs, outputs, program_kind, forward, parameters, buffers,
       set_requires_grad!, save, method_names, method, set_training!

"""
    Program(path_or_bytes; model=nothing, device="cpu")

A model from `torch.export.save`, `torch.jit.save` or AOTInductor. `model` picks one of the models in
a `.pt2` file, or a method of a TorchScript module. Load only files that you trust: any model can run
code, and a compiled one holds native code.

`program(inputs...)` takes tensors or arrays, in the order of the flattened Python arguments, and
returns a vector of tensors. Use [`call`](@ref) to pass nested values instead. The model sees the
values as they are, so any indices among them count from 0.

Autograd records the run. A compiled package has no gradient, so [`gradient`](@ref) through one throws.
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

"""
    program_kind(program)

The kind of file that a [`Program`](@ref) came from: `:exported`, `:torchscript` or `:compiled`.
"""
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

"""
    forward(program, tensors...)

Runs a [`Program`](@ref) as `program(tensors...)` does. The only difference is for a compiled package:
this throws at once if an input requires a gradient.
"""
forward(program::Program, tensors::TensorLike...) = run_flat(C.tx_program_forward, program, tensors)

function c_items(make, items, roots)
    values = C.tx_value[c_nested(item, roots) for item in items]
    return make(rooted(values, roots), length(values))
end

c_nested(x, roots) = c_value(x, roots)
c_nested(array::AbstractArray{<:Number}, roots) = c_value(as_tensor(array), roots)
c_nested(items::Union{Tuple,AbstractVector}, roots) = c_items(C.tx_value_tuple, items, roots)
c_nested(array::AbstractVector{<:Number}, roots) = c_value(as_tensor(array), roots)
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

Calls the model as Python would, and returns its nested result. Autograd records the run.

An array of numbers is passed as a tensor, and any other vector or a tuple as a Python tuple or list.
A dictionary or a named tuple is passed as a dict, and `nothing` as `None`.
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
    inputs(program)

A `Dict` for each input of a [`Program`](@ref), with its `"name"`, `"type"`, `"dtype"` and `"shape"`.
A dimension that may vary is a string in the shape, and `"min"` and `"max"` bound each dimension. If
the export fixed the input, it has a `"value"`. Whatever the file does not state is `nothing`.
"""
inputs(program::Program) = asked_nested(C.tx_program_inputs, program.loaded)

"As [`inputs`](@ref), for the outputs."
outputs(program::Program) = asked_nested(C.tx_program_outputs, program.loaded)

"""
    parameters(program)

A `Dict` of a [`Program`](@ref)'s parameters, by PyTorch's names. Tied parameters are listed once.
They are not copies: a write to one changes the model.
"""
parameters(program::Program) = named_tensors(C.tx_program_parameters, program.loaded)

"""
    buffers(program)

A `Dict` of a [`Program`](@ref)'s buffers, by PyTorch's names. They are not copies: a write to one
changes the model.
"""
buffers(program::Program) = named_tensors(C.tx_program_buffers, program.loaded)

"""
    state_dict(program)

A `Dict` of a [`Program`](@ref)'s parameters and persistent buffers, detached. They share the model's
memory.
"""
state_dict(program::Program) = named_tensors(C.tx_program_state_dict, program.loaded)

"""
    set_requires_grad!(program, flag=true)

Sets whether a [`Program`](@ref)'s parameters require gradients. At first they do not.
"""
set_requires_grad!(program::Program, flag::Bool=true) =
    (check(C.tx_program_set_requires_grad(program.loaded, flag)); program)

"""
    load_state_dict!(program, state)

Copies the tensors or arrays in `state` into every tensor of [`state_dict`](@ref). If any entry does
not fit, it throws and nothing changes.
"""
load_state_dict!(program::Program, state::Union{AbstractDict,NamedTuple}) =
    (load_named(C.tx_program_load_state_dict, program.loaded, state); program)

"""
    save(program, path)

Saves a [`Program`](@ref) with its current weights. A failure leaves the old file whole.
"""
save(program::Program, path::AbstractString) = check(C.tx_program_save(program.loaded, path))

"The names of a TorchScript module's methods. Another [`Program`](@ref) has only `\"forward\"`."
method_names(program::Program) = String[asked_nested(C.tx_program_method_names, program.loaded)...]

"""
    method(program, name)

A [`Program`](@ref) that runs another method of the same TorchScript module, on the same weights.
"""
method(program::Program, name::AbstractString) =
    new_program(C.tx_program_method, program.loaded, name)

"""
    set_training!(program, flag)

Sets a TorchScript module's training mode. Other models refuse, because the export fixed theirs.
"""
set_training!(program::Program, flag::Bool) =
    (check(C.tx_program_set_training(program.loaded, flag)); program)
