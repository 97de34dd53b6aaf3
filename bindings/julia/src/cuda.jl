# GPUs, their memory and their streams. An `index` is CUDA's own, as in "cuda:0".

export cuda_available, cuda_device_count, cuda_devices, usable_cuda_devices, probe_device
export cuda_device_name, cuda_compute_capability, cuda_utilization, cuda_synchronize
export cuda_memory_info, cuda_memory_stats, cuda_active_bytes, cuda_peak_active_bytes
export cuda_allocated_bytes, cuda_peak_reserved_bytes, cuda_reset_peak_stats, cuda_empty_cache
export cuda_manual_seed_all, current_cuda_device, set_current_cuda_device, set_cudnn_benchmark
export current_cuda_stream, set_current_cuda_stream, with_cuda_stream, cuda_pool_stream
export cuda_stream_wait, cuda_stream_synchronize, cuda_finish_releases, cuda_locate
export wait_for_stream, record_stream
public DeviceInfo

"""
    DeviceInfo

A GPU's `index`, `name`, `total_memory` in bytes and `compute_capability`.
"""
struct DeviceInfo
    index::Int
    name::String
    total_memory::Int
    compute_capability::VersionNumber
end

function device_list(fill)
    return map(received_list(fill, C.tx_cuda_device_info, cuda_device_count())) do info
        name = String(collect(UInt8, Iterators.takewhile(!iszero, info.name)))
        DeviceInfo(info.index, name, info.total_memory, VersionNumber(info.major, info.minor))
    end
end

"Whether the driver sees a GPU. [`probe_device`](@ref) tells whether operators can use it."
cuda_available() = C.tx_cuda_available()

"How many GPUs the driver sees: 0 if there is no usable driver."
cuda_device_count() = Int(C.tx_cuda_device_count())

"The [`DeviceInfo`](@ref) of every GPU, in CUDA's order."
cuda_devices() = device_list(C.tx_cuda_devices)

"The GPUs that pass [`probe_device`](@ref), with a warning for each one left out."
usable_cuda_devices() = device_list(C.tx_usable_cuda_devices)

"Runs a small kernel on `device`, or throws a [`TensorError`](@ref) that says why none can run."
probe_device(device::DeviceLike) = check(C.tx_probe_device(c_device(device)))

"The product name of a GPU."
cuda_device_name(index::Integer=0) = received_text((out...) -> C.tx_cuda_device_name(index, out...))

"The compute capability of a GPU, such as `v\"9.0\"`."
function cuda_compute_capability(index::Integer=0)
    major = Ref{Int32}()
    minor = asked(C.tx_cuda_compute_capability, Int32, index, major)
    return VersionNumber(major[], minor)
end

"The percentage of NVML's last sample period in which a GPU ran a kernel, or `nothing`."
function cuda_utilization(index::Integer=0)
    percent = asked(C.tx_cuda_utilization, Int32, index)
    return percent < 0 ? nothing : Int(percent)
end

"Waits until all work on a GPU has finished."
cuda_synchronize(index::Integer=0) = check(C.tx_cuda_synchronize(index))

"The `used` and `total` bytes of a whole GPU, other processes included."
function cuda_memory_info(index::Integer=0)
    used = Ref{Int64}()
    total = asked(C.tx_cuda_memory_info, Int64, index, used)
    return (; used=used[], total)
end

"All of a GPU's memory figures, as a named tuple."
function cuda_memory_stats(index::Integer=0)
    names = Base.tail(fieldnames(C.tx_cuda_memory))
    stats = Ref(C.tx_cuda_memory(sizeof(C.tx_cuda_memory), map(_ -> 0, names)...))
    check(C.tx_cuda_memory_stats(index, stats))
    return NamedTuple{names}(map(name -> getfield(stats[], name), names))
end

"The bytes in tensors that libtorch allocated on a GPU: PyTorch's `memory_allocated`."
cuda_active_bytes(index::Integer=0) = asked(C.tx_cuda_active_bytes, Int64, index)

"The most active bytes so far: PyTorch's `max_memory_allocated`."
cuda_peak_active_bytes(index::Integer=0) = asked(C.tx_cuda_peak_active_bytes, Int64, index)

"""
The bytes that libtorch has taken from the driver, its cache included. Despite the name, this is
PyTorch's `memory_reserved`, not its `memory_allocated`.
"""
cuda_allocated_bytes(index::Integer=0) = asked(C.tx_cuda_allocated_bytes, Int64, index)

"The most reserved bytes so far: PyTorch's `max_memory_reserved`."
cuda_peak_reserved_bytes(index::Integer=0) = asked(C.tx_cuda_peak_reserved_bytes, Int64, index)

"Lowers a GPU's two peaks to its present figures."
cuda_reset_peak_stats(index::Integer=0) = check(C.tx_cuda_reset_peak_stats(index))

"Gives the driver back the memory that libtorch has cached. Run `GC.gc()` first to free the most."
cuda_empty_cache() = check(C.tx_cuda_empty_cache())

"Waits until the deleters of all foreign device memory released so far have run."
cuda_finish_releases() = C.tx_cuda_finish_releases()

"Seeds the default generator of every GPU. With no GPU it does nothing."
cuda_manual_seed_all(seed::Integer) = check(C.tx_cuda_manual_seed_all(seed))

"The index of the calling thread's current GPU."
current_cuda_device() = Int(asked(C.tx_current_cuda_device, Int32))

"Sets the calling thread's current GPU."
set_current_cuda_device(index::Integer) = check(C.tx_set_current_cuda_device(index))

"Sets whether cuDNN times its algorithms for each new shape and keeps the fastest."
set_cudnn_benchmark(flag::Bool) = check(C.tx_set_cudnn_benchmark(flag))

"The name of the device whose memory `address` lies in; `\"cpu\"` if CUDA does not know it."
cuda_locate(address::Ptr) = name_of(asked(C.tx_cuda_locate, C.tx_device, address))

"The stream on which the calling thread's operators queue their work for a GPU."
current_cuda_stream(index::Integer=0) = asked(C.tx_current_cuda_stream, C.tx_stream, index)

"Makes the calling thread's operators use `stream`, without waiting for the stream before."
set_current_cuda_stream(stream::StreamLike, index::Integer=0) =
    check(C.tx_set_current_cuda_stream(index, c_stream(stream)))

"Runs `f()` with `stream` as the calling thread's current stream."
function with_cuda_stream(f, stream::StreamLike, index::Integer=0)
    return on_this_thread() do
        before = current_cuda_stream(index)
        set_current_cuda_stream(stream, index)
        try
            return f()
        finally
            set_current_cuda_stream(before, index)
        end
    end
end

"The next of the streams that libtorch keeps for a GPU, as `torch.cuda.Stream()` gives."
cuda_pool_stream(index::Integer=0) = asked(C.tx_cuda_pool_stream, C.tx_stream, index)

"Makes later work on `waiter` wait for the work now queued on `producer`. The host does not wait."
cuda_stream_wait(waiter::StreamLike, producer::StreamLike, index::Integer=0) =
    check(C.tx_cuda_stream_wait(index, c_stream(waiter), c_stream(producer)))

"Waits until the work queued on `stream` has finished."
cuda_stream_synchronize(stream::StreamLike, index::Integer=0) =
    check(C.tx_cuda_stream_synchronize(index, c_stream(stream)))

"Makes later use of `t` wait for the work now queued on `stream`."
wait_for_stream(t::Tensor, stream::StreamLike) = check(C.tx_wait_for_stream(t, c_stream(stream)))

"Says that `stream` uses `t`, so that its memory is not reused before that work has ended."
record_stream(t::Tensor, stream::StreamLike) = check(C.tx_record_stream(t, c_stream(stream)))
