@testset "an array is trained where it lies, across a resume" begin
    A = [4.0 8.0; 12.0 16.0]
    x = TX.set_requires_grad(Tensor(A))
    earlier, later = TX.SGD(x; lr=0.25, momentum=0.5), TX.SGD(Dict("x" => x))
    function loss()
        TX.zero_grad!(earlier)
        value = sum(x .* x)
        TX.backward(value)
        return value
    end
    @test TX.step!(loss, earlier) == 480 && A == [2 4; 6 8]
    TX.load_state_dict!(later, TX.state_dict(earlier))
    @test TX.option(later, :lr) == 0.25
    @test_throws DomainError TX.step!(() -> throw(DomainError(1)), later)
    @test TX.step!(loss, later) == 120 && iszero(A)
    @test TX.option(TX.AdamW([x]; betas=(0.5, 0.75)), :beta2) == 0.75
    @test TX.option(TX.LBFGS([x]; line_search_fn=:strong_wolfe), :strong_wolfe) == 1
    @test kind_of(() -> TX.set_lr!(later, -1)) == :invalid_argument
end

@testset "a scaled step under autocast, with a hook and a checkpoint" begin
    W = ones(Float32, 1, 1)
    w, scaler = TX.set_requires_grad(Tensor(W)), TX.GradScaler(init_scale=8)
    optimizer, hook = TX.SGD(w; lr=1), TX.register_hook(g -> 2 .* g, w)
    y = TX.autocast(() -> TX.checkpoint(x -> x * w, fill(3.0f0, 1, 1)), "cpu", Float16)
    @test eltype(y) == Float16 && TX.autocast_dtype("cpu") === nothing
    TX.backward(TX.scale(scaler, y))
    TX.remove!(hook)
    TX.unscale!(scaler, optimizer)
    @test TX.clip_grad_norm!(w, 100)[] == 6
    TX.clip_grad_value!(w, 5)
    TX.step!(scaler, optimizer)
    TX.update!(scaler)
    @test W == [-4;;] && TX.get_scale(scaler) == 8
end

@testset "the random state" begin
    state = TX.get_rng_state()
    drawn = Array(TX.rand(3))
    TX.set_rng_state!(state)
    @test Array(TX.rand(3)) == drawn
end

@testset "the values of a dictionary are taken in the order of its names" begin
    for Name in (string, Symbol)
        named = Dict(Name(n) => TX.set_requires_grad(Tensor(ones(n))) for n in 1:9)
        state = TX.state_dict(TX.SGD(values(named)))
        @test [state["state.$(n - 1).shape"][1] for n in 1:9] == 1:9
        @test_throws "fixed order" TX.SGD(Set(values(named)))
    end
end

@testset "each group has its own options" begin
    x, y = TX.set_requires_grad(Tensor([1.0])), TX.set_requires_grad(Tensor([2.0]))
    optimizer = TX.set_options!(TX.add_group!(TX.Adam(x; lr=0.5), y); group=2, lr=0.25)
    @test [TX.option(optimizer, :lr; group) for group in 1:2] == [0.5, 0.25]
    @test_throws "`betas` must be two numbers" TX.Adam(x; betas=(1, 2, 3))
    @test_throws "`lr` must be a number" TX.Adam(x; lr="fast")
    @test_throws "must return the loss" TX.step!(() -> nothing, optimizer)
end

@testset "two ranks, as tasks, share parameters and gradients and fail together" begin
    function on_both(work)
        inboxes = [Channel(Inf), Channel(Inf)]
        tasks = map(0:1) do rank
            function collective(operation, data, root)
                put!(inboxes[2 - rank], copy(data))
                other = take!(inboxes[1 + rank])
                data .= operation == :max ? max.(data, other) :
                        operation == :sum ? data .+ other : root == rank ? data : other
            end
            @async try work(rank, collective) catch error error end
        end
        return fetch.(tasks)
    end
    results = on_both() do rank, collective
        arrays = fill(1.0f0 + rank, 2), fill(5.0 + rank, 3)
        params = [TX.set_requires_grad(Tensor(array)) for array in arrays]
        TX.broadcast_parameters!(collective, params; root=1)
        foreach(param -> TX.backward(sum(param) * (1 + 4rank)), params)
        TX.average_gradients!(collective, params; weight=1 + 2rank)
        return arrays, [Array(TX.grad(param)) for param in params]
    end
    @test results == fill((([2, 2], [6, 6, 6]), [[4, 4], [4, 4, 4]]), 2)
    errors = on_both((rank, f) -> TX.broadcast_parameters!(f, rank == 0 ? [[1.0]] : Tensor([1.0])))
    @test errors[1] isa ArgumentError && occursin("another rank", sprint(showerror, errors[2]))
    @test_throws DomainError TX.broadcast_parameters!((_...) -> throw(DomainError(1)), Tensor([1.0]))
end
