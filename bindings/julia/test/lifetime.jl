# Memory, the collector and threads. It needs a process of its own, with two threads, and the library
# of foreign_threads.c in FOREIGN_THREADS.

const FOREIGN = ENV["FOREIGN_THREADS"]

collect_all() = foreach(_ -> GC.gc(), 1:3)

"Runs `f` in a frame of its own, so that the caller's holds nothing that `f` has touched."
apart(f) = invokelatest(f)

"How far the resident memory rose, in MiB, while `f` ran 500 times."
function growth(f)
    collect_all()
    malloc_trim()
    before = peak = rss_kb()
    for i in 1:500
        f(i)
        peak = max(peak, rss_kb())
    end
    return (peak - before) ÷ 1024
end

@testset "500 tensors of 4 MiB do not pile up" begin
    x = TX.ones(1024, 1024)
    @test sum(x .+ 1) == 2 * 1024^2
    @test growth(_ -> add_scalar(x, 1)) < 256
    # These outlive a collection or two, so that a quick one does not find them.
    window = Tensor[x for _ in 1:20]
    @test growth(i -> window[mod1(i, 20)] = add_scalar(x, 1)) < 400
    empty!(window)
    @test growth(_ -> Tensor(ones(Float32, 1024, 1024))) < 400
    @test growth(_ -> asarray(add_scalar(vec(x'), 1))) < 400
end

"The most that was held, in MiB, while 200 tensors of 4 MiB were made and dropped."
function most_held()
    before = TX.live_bytes()
    return maximum(_ -> (TX.zeros(1 << 20); TX.live_bytes() - before), 1:200) >> 20
end

const HELD = Ref(0)
note_most_held(::Ptr{Cvoid}) = (HELD[] = most_held(); C_NULL)

@testset "nor on a foreign thread, in a finalizer or under a lock" begin
    collect_all()
    work = @cfunction(note_most_held, Ptr{Cvoid}, (Ptr{Cvoid},))
    @ccall gc_safe=true FOREIGN.run_on_a_thread(work::Ptr{Cvoid})::Cvoid
    @test 0 < HELD[] < 300
    HELD[] = 0
    finalize(finalizer(_ -> note_most_held(C_NULL), Ref(0)))
    @test 0 < HELD[] < 300
    @test lock(most_held, ReentrantLock()) < 300
end

@testset "Ctrl-C waits for the hooks to return" begin
    Base.exit_on_sigint(false)
    heard = Symbol[]
    hook = TX.register_memory_hook() do _, pressure
        isempty(heard) && (@ccall kill(getpid()::Cint, 2::Cint)::Cint; Libc.systemsleep(1))
        GC.safepoint()
        push!(heard, pressure)
    end
    @test_throws InterruptException TX.ones(2^58)
    @test_throws "out_of_memory" TX.ones(2^58)
    TX.remove!(hook)
    Base.exit_on_sigint(true)
    @test count(==(:exhausted), heard) == 2
end

@testset "views share their bytes, and a failed allocation collects" begin
    collect_all()
    before = TX.live_bytes()
    held = apart(() -> Tensor[select(TX.ones(512, 512), 1, 1) for _ in 1:2])
    collect_all()
    @test TX.live_bytes("cpu") == before + 2 * 2^20
    empty!(held)
    heard = []
    hook = TX.register_memory_hook((cause...) -> push!(heard, (cause..., TX.live_bytes())))
    @test_throws "out_of_memory" TX.ones(2^58)
    TX.remove!(hook)
    @test_throws "out_of_memory" TX.ones(2^58)
    @test heard == [("cpu", :exhausted, before)]
end

@testset "small tensors do not pile up" begin
    x = TX.ones(4)
    @test maximum(_ -> (relu(x); live_tensor_count()), 1:60_000) < 30_000
end

@noinline churn_small(x, count) = foreach(_ -> relu(x), 1:count)

@testset "small tensors that are held outlast those that are not" begin
    x, held = TX.ones(4), Tensor[]
    collect_all()
    before = live_tensor_count()
    apart(() -> foreach(i -> (churn_small(x, 50); push!(held, add_scalar(x, i))), 1:200))
    collect_all()
    @test live_tensor_count() == before + 200
    @test apart(() -> all(i -> held[i] == ones(4) .+ i, 1:200))
    apart(() -> foreach(release!, held[1:2:end]))
    empty!(held)
    collect_all()
    @test live_tensor_count() == before
    release!(x)
end

@noinline function drop_holder(found)
    finalizer(holder -> push!(found, holder[]), Ref(TX.ones(4)))
    return nothing
end

@testset "a tensor that a finalizer brings back counts as released" begin
    found = Tensor[]
    drop_holder(found)
    collect_all()
    churn_small(TX.ones(4), 2TX.SLOTS)
    @test isreleased(only(found))
    @test_throws "released" sum(only(found))
    @test release!(only(found)) === nothing
end

function mixed_releases(seed)
    span = TX.SLOTS
    x, window = TX.full((4,), seed), Tensor[TX.ones(4) for _ in 1:span]
    return all(1:3span) do i
        old, window[mod1(i, span)] = window[mod1(i, span)], add_scalar(x, i)
        i % 3 == 0 && release!(relu(x))
        is_right = i <= span || item(TX.max(old)) == seed + i - span
        i % 5 == 0 && release!(old)
        is_right
    end
end

@testset "two threads share the nursery" begin
    collect_all()
    before = live_tensor_count()
    @test all(fetch, [Threads.@spawn mixed_releases(seed) for seed in 1:2])
    collect_all()
    @test live_tensor_count() == before
end

@noinline function view_of_array(freed)
    A = [1.0, 2.0, 3.0]
    finalizer(_ -> freed[] = true, A.ref.mem)
    t = Tensor(A)
    append!(A, zeros(10_000))
    return select(t, 1, 3)
end

@testset "an array lives as long as a tensor on it, even if it grows" begin
    freed = Ref(false)
    t = view_of_array(freed)
    collect_all()
    @test !freed[] && t[] == 3
    release!(t)
    collect_all()
    @test freed[]
end

@testset "a tensor lives as long as an array on it" begin
    collect_all()
    before = live_tensor_count()
    held = apart(() -> Any[reshape(asarray(arange(0, 6)), 2, 3)])
    collect_all()
    @test live_tensor_count() == before + 1
    @test apart(() -> held[1] == [0 2 4; 1 3 5])
    empty!(held)
    collect_all()
    @test live_tensor_count() == before
end

@noinline function export_of_array(freed)
    A = zeros(100)
    finalizer(_ -> Threads.atomic_add!(freed, 1), A)
    t = Tensor(A)
    exported = to_dlpack(t)
    release!(t)
    return exported
end

@testset "a deleter on a foreign thread does not wait for the collector" begin
    freed = Threads.Atomic{Int}(0)
    exports = [export_of_array(freed) for _ in 1:20]
    # This call holds a collection up until it returns, and the other thread asks for one meanwhile.
    collector = Threads.@spawn (@ccall(gc_safe=true, FOREIGN.await_start()::Cvoid); GC.gc())
    @ccall FOREIGN.delete_on_a_thread(exports::Ptr{Ptr{Cvoid}}, length(exports)::Csize_t)::Cvoid
    wait(collector)
    collect_all()
    @test freed[] == 20
end

@noinline function drop_round_trips(freed)
    foreach(_ -> from_dlpack(@ccall FOREIGN.rewrap(export_of_array(freed)::Ptr{Cvoid})::Ptr{Cvoid}), 1:20)
end

@testset "a deleter runs during a collection" begin
    freed = Threads.Atomic{Int}(0)
    drop_round_trips(freed)
    collect_all()
    collect_all()
    @test freed[] == 20
end

function churn(seed)
    return all(1:300) do i
        i % 100 == 0 && GC.gc(false)
        twice(v) = custom_function(v -> 2v, (_, _, (dv,)) -> (yield(); 2dv), v)
        x = set_requires_grad(Tensor([seed, 1.0i]))
        backward(sum(twice(x)))
        Array(grad(x)) == [2, 2]
    end
end

@testset "tasks on two threads, with callbacks that yield, leak nothing" begin
    collect_all()
    before = live_tensor_count()
    @test all(fetch, [Threads.@spawn churn(seed) for seed in 1:2])
    collect_all()
    collect_all()
    @test live_tensor_count() == before
end
