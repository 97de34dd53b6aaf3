# Operators from the user's own kernels.

const KERNEL_ORDERS = (any=C.TX_ORDER_ANY, row_major=C.TX_ORDER_ROW_MAJOR,
                       column_major=C.TX_ORDER_COLUMN_MAJOR)

function kernel_value(value::C.tx_value)
    if value.kind == C.TX_KIND_INTS
        return ntuple(i -> Int(unsafe_load(Ptr{Int64}(value.pointer), i)), Int(value.count))
    end
    x = julia_value(value)
    x isa Tensor && is_host(value.device) && haskey(JULIA_TYPES, value.dtype) || return x
    try
        return asarray_with_strides(x)
    finally
        release!(x)
    end
end

kernel_values(values::Ptr{C.tx_value}, count::Csize_t) =
    Any[kernel_value(unsafe_load(values, i)) for i in 1:Int(count)]

run_callback(ticket::Ticket, name::Symbol, values::Ptr{C.tx_value}, count::Csize_t) =
    invokelatest(kept(ticket)[name], kernel_values(values, count)...)

for name in (:kernel, :backward, :cuda_kernel, :cuda_backward)
    runner = Symbol(:run_defined_, name)
    @eval $runner(ticket::Ticket, values::Ptr{C.tx_value}, count::Csize_t)::Int32 =
        as_callback(() -> run_callback(ticket, $(QuoteNode(name)), values, count))
    @eval kernel_pointer(::Val{$(QuoteNode(name))}) =
        @cfunction($runner, Int32, (Ticket, Ptr{C.tx_value}, Csize_t))
end

function run_shapes(ticket::Ticket, args::Ptr{C.tx_value}, args_count::Csize_t, index::Csize_t,
                    buffer::Ptr{Int64}, capacity::Csize_t, count::Ptr{Csize_t})::Int32
    return as_callback() do
        given = run_callback(ticket, :shapes, args, args_count)
        extents = (Base.all(item -> item isa Integer, given) ? (given,) : given)[index + 1]
        unsafe_store!(count, length(extents))
        for (dim, extent) in zip(1:Int(capacity), extents)
            unsafe_store!(buffer, extent, dim)
        end
    end
end

"""
    define_operator(schema, kernel; shapes, backward=nothing, cuda_kernel=nothing,
                    cuda_backward=nothing, dtypes=nothing, order=:any, result_devices=nothing)

Defines an operator for [`call`](@ref), for exported programs, and for PyTorch and JAX in this
process. `schema` is in PyTorch's syntax.

```julia
TensorX.define_operator("lab::cube(Tensor x) -> Tensor", (x, y) -> y .= x .^ 3;
                        shapes="(n)->(n)", backward=(x, dy, dx) -> dx .= 3 .* x .^ 2 .* dy)
```

`shapes` tells the results' sizes, as a signature such as `"(n,m),(m)->(n)"` or as a function. The
function gets the arguments, with each tensor replaced by its size. It returns the result's size, or a
tuple with one size for each result.

`kernel(arguments..., outputs...)` must write into the outputs, which TensorX allocates. On the CPU
each tensor comes as a [`TensorArray`](@ref), and the inputs are read-only. If a kernel throws, the
call of the operator throws the same exception.

`backward(arguments..., output_gradients..., input_gradients...)` must write into the input gradients.
There is one for each floating tensor among the arguments. `backward` may instead be the name of a
defined operator that returns those gradients. `cuda_kernel` and `cuda_backward` do the same work on a
GPU, and get `Tensor`s. The operator keeps its functions alive for the life of the process.

`dtypes` is one dtype for all the tensors, such as `"float64"`, or one for each, such as
`"*,int64->*"`. `result_devices` has the device of each result, such as `"*,cpu"`. `order` is the memory
layout that the kernels need: `:any`, `:row_major` or `:column_major`.
"""
function define_operator(schema::AbstractString, kernel; shapes, backward=nothing,
                         cuda_kernel=nothing, cuda_backward=nothing, dtypes=nothing,
                         order::Symbol=:any, result_devices=nothing)
    haskey(KERNEL_ORDERS, order) ||
        throw(ArgumentError("`order` must be :any, :row_major or :column_major, not :$order"))
    callbacks = Dict{Symbol,Any}(pairs((; kernel, backward, cuda_kernel, cuda_backward, shapes)))
    is_function(name) = !(callbacks[name] isa Union{Nothing,AbstractString})
    entry(name) = is_function(name) ? kernel_pointer(Val(name)) : C_NULL
    shape_fn = is_function(:shapes) ?
        @cfunction(run_shapes, Int32, (Ticket, Ptr{C.tx_value}, Csize_t, Csize_t, Ptr{Int64},
                                       Csize_t, Ptr{Csize_t})) : C_NULL
    roots = Any[]
    text(x) = x isa AbstractString ?
        Ptr{UInt8}(Base.unsafe_convert(Cstring, rooted(String(x), roots))) : Ptr{UInt8}(0)
    definition = C.tx_operator_definition(
        sizeof(C.tx_operator_definition), text(schema), text(shapes), shape_fn,
        text(dtypes::Maybe{AbstractString}), text(result_devices::Maybe{AbstractString}),
        entry(:kernel), entry(:backward), entry(:cuda_kernel), entry(:cuda_backward),
        text(backward), KERNEL_ORDERS[order], 1)
    GC.@preserve roots check(C.tx_define_operator(Ref(definition), RETURN_TICKET[],
                                                  keep(callbacks)))
    return nothing
end

"""
    kernel_stream()

The `cudaStream_t` on which the running CUDA kernel of a defined operator must queue its work.
"""
kernel_stream() = C.tx_kernel_stream()
