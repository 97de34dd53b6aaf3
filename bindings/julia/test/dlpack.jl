# Laid out from dlpack.h.
struct Described
    data::Ptr{Cvoid}
    device::NTuple{2,Int32}
    ndim::Int32
    dtype::Tuple{UInt8,UInt8,UInt16}
    shape::Ptr{Int64}
    strides::Ptr{Int64}
    byte_offset::UInt64
end

struct Versioned
    version::NTuple{2,UInt32}
    context::Ptr{Cvoid}
    deleter::Ptr{Cvoid}
    flags::UInt64
    tensor::Described
end

"A view that is left to the collector reads its struct's deleter long after the test."
const PRODUCED = []
const DELETIONS = Ref(0)
count_deletion(::Ptr{Cvoid}) = (DELETIONS[] += 1; nothing)

"Calls `f` with a pointer to a row-major 2 by 2 tensor on `data`, from its second element."
function produced(f, data::Vector{Float64}; ndim=2, device=(1, 0))
    shape = [2, 2]
    described = Described(pointer(data), device, ndim, (2, 64, 1), pointer(shape), C_NULL, 8)
    deleter = @cfunction(count_deletion, Cvoid, (Ptr{Cvoid},))
    managed = [Versioned((1, 0), C_NULL, deleter, 0, described)]
    DELETIONS[] = 0
    push!(PRODUCED, (data, shape, managed))
    return f(pointer(managed))
end

@testset "an import is deleted once, after its last use" begin
    produced([0.0, 1, 2, 3, 4]) do managed
        t = from_dlpack(managed)
        @test Array(t) == [1 2; 3 4]
        row = select(t, 1, 2)
        release!(t)
        @test DELETIONS[] == 0 && row == [3, 4]
        release!(row)
        release!(row)
        @test DELETIONS[] == 1
    end
    produced(zeros(5); ndim=-1) do managed
        @test kind_of(() -> from_dlpack(managed)) === :exchange
        @test DELETIONS[] == 1
    end
end

@testset "another device's memory is never read" begin
    produced(zeros(5); device=(10, 0)) do managed
        t = from_dlpack(managed)
        @test kind_of(() -> asarray(t)) === :device
        @test_throws TensorError t[1, 1]
        @test_throws TensorError Array(t)
        @test startswith(repr(t), "2×2 Tensor of Float64 on ")
        release!(t)
    end
end

@testset "an export describes the array" begin
    V = view(scattered(4, 3), 4:-1:1, 2:3)
    exported = to_dlpack(Tensor(V; read_only=true))
    managed = unsafe_load(Ptr{Versioned}(exported))
    @test managed.tensor.data + managed.tensor.byte_offset == pointer(V)
    @test unsafe_wrap(Array, managed.tensor.shape, 2) == [4, 2]
    @test unsafe_wrap(Array, managed.tensor.strides, 2) == [-1, 4]
    @test managed.flags & 1 == 1
    @test from_dlpack(exported) == V
    @test pointer(from_dlpack(to_dlpack(Tensor(V); legacy=true))) == pointer(V)
    @test_throws TensorError to_dlpack(Tensor(V; read_only=true); legacy=true)
    @test_throws "needs Python" to_capsule(Tensor(V))
end
