# The program is tests/models/export_probe.py's.

program = Program(ENV["TENSORX_PROBE_PROGRAM"])
weight = Float32.(reshape(0:11, 3, 4)') / 10

@testset "$rows rows" for rows in (2, 7)
    x, offsets, double = Float32.(scattered(rows, 4)), collect(1:rows), scattered(2rows, 2)
    counter = Float32[1, 2]
    y, total, same = program(x, offsets, Tensor(double), Tensor(counter))
    @test y ≈ max.(x * weight, 0) .+ offsets
    @test counter == [2, 3]
    @test total ≈ vec(sum(double; dims=1)) .+ 5
    @test same == x
end

@testset "a compiled package has no gradient" begin
    x = ones(Float32, 2, 4)
    run(t) = program(t, [0, 0], zeros(4, 2), zeros(Float32, 2))[1]
    y = x * weight
    @test_throws "load the archive from torch.export.save" gradient(t -> sum(run(t)), x)
    @test_throws "has no gradient" gradient(t -> sum(run(2t)) + sum(t), x)
    @test only(gradient(t -> (run(t); sum(t)), x)) == x
    @test only(gradient(t -> sum(run(TX.detach(t))) + sum(t), x)) == x
    @test only(gradient(w -> sum(w .* run(x)), y)) ≈ y
    result = @test_logs (:warn, r"input 0 requires a gradient") run(set_requires_grad(Tensor(x)))
    @test !requires_grad(result) && result ≈ y
end

@test (TX.input_count(program), TX.output_count(program)) == (4, 3)
@test_throws TensorError program(zeros(Float32, 2, 4))
@test kind_of(() -> Program("missing.pt2")) === :io
release!(program)
@test_throws "released" program()

# These are the programs of tests/models/feature_models.py and script_models.py.
archive(name) = joinpath(ENV["TENSORX_NEWEST_ARCHIVES"], "$name.pt2")

@testset "nested values" begin
    model = Program(archive("nested"))
    w, b = Float32.(scattered(4, 4)), Float32[1, 2, 3, 4]
    TX.load_state_dict!(model, Dict("layer.weight" => w, "layer.bias" => b))
    x, column = Float32.(scattered(5, 4)), Float32.(scattered(5, 1))
    keywords = (extra=(a=fill(2.0f0), b=Dict(7 => b)), mode="fast", absent=nothing)
    result = call(model, x, (column, [b]), 3; keywords...)
    @test result["y"] ≈ (x * w' .+ b') * 3 .+ column .+ b'
    @test (result["none"], result["more"][2], result["rows"]) === (nothing, (3, 2.5, true, "fast"), 5)
    @test_throws "`scale` must be 3" call(model, x, (column, [b]), 4; keywords...)
    @test TX.program_kind(model) === :exported
    @test (TX.inputs(model)[2]["name"], TX.inputs(model)[1]["max"]) == ("pair.0", [100, 4])
    @test TX.outputs(model)[1]["name"] == "output.y"
end

@testset "gradients, and a save" begin
    model = Program(read(archive("potential")))
    p = Dict(name => Array(tensor) for (name, tensor) in TX.state_dict(model))
    x = Float32.(scattered(3, 4))
    z = x * p["net.0.weight"]' .+ p["net.0.bias"]'
    s = 1 ./ (1 .+ exp.(-z))
    expected = ((s .+ z .* s .* (1 .- s)) .* p["net.2.weight"]) * p["net.0.weight"]
    @test only(gradient(t -> only(TX.forward(model, t)), Tensor(x))) ≈ expected
    @test only(gradient(t -> only(model(t)), x)) ≈ expected
    TX.set_requires_grad!(model)
    @test !requires_grad(no_grad(() -> only(model(x))))
    TX.backward(call(model, x))
    @test TX.grad(TX.parameters(model)["net.2.bias"]) == [3]
    @test isempty(TX.buffers(model))
    no_grad(() -> TX.parameters(model)["net.2.bias"] .= 10)
    mktempdir() do folder
        TX.save(model, "$folder/saved.pt2")
        @test only(Program("$folder/saved.pt2")(x))[] ≈ sum((z .* s) * p["net.2.weight"]') + 30
    end
end

@testset "TorchScript" begin
    model = Program(joinpath(ENV["TENSORX_TORCHSCRIPT_FILES"], "scripted.pt"))
    @test sort(TX.method_names(model)) == ["flat", "forward", "nested", "picky"]
    named, _, twice = call(TX.method(model, "flat"), (Tensor(Float32[1]), Float32[2]), 3)
    @test named["sum"] == [6] && twice == 6
    @test call(TX.method(model, "flat"), (1f0:1f0, Float32[2]), 3)[1]["sum"] == [6]
    TX.set_training!(model, true)(ones(Float32, 2, 4))
    @test TX.buffers(model)["norm.num_batches_tracked"][] == 1
end

@testset "weights" begin
    header = rpad("{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }", 117) * "\n"
    file = UInt8[0x93; codeunits("NUMPY"); 1; 0; 118; 0; codeunits(header);
                 reinterpret(UInt8, hton.(Int16.(1:6)))]
    @test TX.load_weights(file)[""] == reshape(1:6, 2, 3)
    mktempdir() do folder
        write("$folder/w", file)
        @test is_read_only(TX.load_weights("$folder/w")[""])
        @test !is_read_only(TX.load_weights("$folder/w"; device="cpu")[""])
    end
    @test kind_of(() -> TX.load_weights(file[1:end-1])) === :format
end
