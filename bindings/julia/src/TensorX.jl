"""
PyTorch's operators and autograd on Julia's memory, through the tensorx C library.

Start with [`Tensor`](@ref), [`asarray`](@ref), [`gradient`](@ref) and [`call`](@ref).
"""
module TensorX

# The operator table defines `sum`, `max`, `zeros` and others here. In this module those names are
# the table's, and Base's are written `Base.sum`; but see shadowing.jl.

import Libdl
import LinearAlgebra

# Only the names of release 1.0 are exported. A new export could clash with another package's, and so
# break a program that uses both. New names are `public`.
export Tensor, TensorArray, TensorError, Generator
export asarray, release!, isreleased, dtype, device, numel, data_ptr, is_read_only, is_contiguous
export to_read_only, from_data, live_tensor_count
export call, no_grad, gradient, value_and_gradient, custom_function
public define_operator, kernel_stream
export from_dlpack, to_dlpack, from_capsule, to_capsule
public C, DLManagedTensor, DLManagedTensorVersioned, library_path, doctor
public schema, operator_names, load_library
public ndim, shape, set_warning_handler, state, set_state!

"The C ABI as the header declares it. Everything here counts from 0."
module C

library::String = ""

"DLPack's struct from before version 1.0."
abstract type DLManagedTensor end

"DLPack's struct since version 1.0."
abstract type DLManagedTensorVersioned end

"Delays Ctrl-C until `call` has returned. Thrown inside a callback, it would skip the library's frames."
macro uninterrupted(call)
    return :(Base.sigatomic_begin(); result = $(esc(call)); Base.sigatomic_end(); result)
end

# Each call lets the collector run meanwhile: it may block on another thread that enters Julia.
include("generated/abi.jl")

end

using .C: DLManagedTensor, DLManagedTensorVersioned

include("library.jl")
include("keepers.jl")
include("errors.jl")
include("handles.jl")
include("nursery.jl")
include("dtypes.jl")
include("arguments.jl")
include("generators.jl")
include("generated/operators.jl")
include("shadowing.jl")
include("inspect.jl")
include("promotion.jl")
include("arrays.jl")
include("creation.jl")
include("dlpack.jl")
include("call.jl")
include("shapes.jl")
include("joining.jl")
include("indexing.jl")
include("arithmetic.jl")
include("broadcast.jl")
include("comparisons.jl")
include("reductions.jl")
include("ordering.jl")
include("linear_algebra.jl")
include("autograd.jl")
include("kernels.jl")
include("structured.jl")
include("warnings.jl")
include("show.jl")
include("cuda.jl")
include("safetensors.jl")
include("weights.jl")
include("programs.jl")
include("optimizers.jl")
include("training.jl")
include("ranks.jl")
include("pressure.jl")
include("precompile.jl")

function __init__()
    open_library()
    init_keepers()
    init_handles()
    atexit(cuda_finish_releases)
    init_nursery()
    init_pressure()
    # A Python that embeds Julia has its own handler, and outlives ours.
    python_symbol(:Py_IsInitialized) === nothing && set_warning_handler(log_warning)
end

end
