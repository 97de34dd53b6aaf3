import InteractiveUtils, Random

@testset "no export hides one of Base's or a common library's" begin
    exports(mod) = filter(name -> Base.isexported(mod, name), names(mod))
    for mod in (Base, InteractiveUtils, LinearAlgebra, Random, Statistics)
        @test exports(TensorX) ∩ exports(mod) == []
    end
end

@testset "a name added since release 1.0 is public, and not exported" begin
    for name in (:define_operator, :load_weights, :rms_norm)
        @test Base.ispublic(TensorX, name) && !Base.isexported(TensorX, name)
    end
end

@testset "every public name is documented" begin
    @test Docs.undocumented_names(TensorX) == []
end
