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
