# It needs the simulated driver of tests/cuda, whose two GPUs these figures describe.

@test cuda_available() && cuda_device_count() == 2
@test cuda_devices() == [TX.DeviceInfo(0, "Simulated GPU A", 256 * 2^20, v"9.0"),
                         TX.DeviceInfo(1, "Simulated GPU B", 128 * 2^20, v"8.6")]
@test cuda_device_name() == "Simulated GPU A"
@test cuda_compute_capability(1) == v"8.6"
@test cuda_utilization.(0:1) == [37, 81]
@test cuda_memory_info(1).total == cuda_memory_stats(1).total_bytes == 128 * 2^20
@test cuda_memory_info(1).used == cuda_memory_stats(1).used_bytes < 128 * 2^20
@test cuda_active_bytes() == cuda_peak_active_bytes() == 0
@test cuda_allocated_bytes() == cuda_peak_reserved_bytes() == 0
@test kind_of(() -> cuda_device_name(2)) === :index
@test cuda_locate(pointer([1.0])) == "cpu"

set_current_cuda_device(1)
@test current_cuda_device() == 1
set_current_cuda_device(0)
@test usable_cuda_devices() == cuda_devices()
@test probe_device("cuda:1") === nothing

@testset "streams" begin
    before, stream = current_cuda_stream(), cuda_pool_stream()
    @test with_cuda_stream(current_cuda_stream, stream) == stream != before
    @test current_cuda_stream() == before
    cuda_stream_wait(stream, before)
    cuda_stream_synchronize(stream)
    @test kind_of(() -> cuda_stream_synchronize(stream, 2)) === :index
end

@testset "a tensor on a GPU" begin
    t = to_device(Tensor([1.0, 2.0]), "cuda:1")
    @test device(t) == cuda_locate(data_ptr(t)) == "cuda:1"
    @test 0 < cuda_active_bytes(1) <= cuda_allocated_bytes(1)
    @test Array(t) == [1, 2] && t[2] === 2.0
    @test kind_of(() -> asarray(t)) === :device
    @test kind_of(() -> t + Tensor([1.0, 2.0])) === :device
    @test record_stream(t, cuda_pool_stream(1)) === nothing
    cuda_synchronize(1)
end
