@testset "a kernel and its backward" begin
    TX.define_operator("julia::scaled_product(Tensor a, Tensor x, float scale=2.0) -> Tensor",
                    (a, x, scale, y) -> y .= scale .* (a * x); shapes="(n,m),(m)->(n)",
                    order=:column_major,
                    backward=(a, x, scale, dy, da, dx) -> begin
                        da .= scale .* dy .* x'
                        dx .= scale .* (a' * dy)
                    end)
    a, x = scattered(2, 3), scattered(3)
    product(a, x) = call("julia::scaled_product", a, x)
    @test Array(product(Tensor(a), Tensor(x))) ≈ 2a * x
    da, dx = gradient((a, x) -> sum(product(a, x)), a, x)
    @test Array(da) ≈ 2 * ones(2) * x' && Array(dx) ≈ 2a' * ones(2)
    @test kind_of(() -> product(Tensor(a), Tensor(ones(2)))) === :invalid_argument
end

@testset "a function gives the shapes" begin
    TX.define_operator("julia::repeated(Tensor x, int times) -> Tensor",
                    (x, times, y) -> y .= repeat(collect(x), times);
                    shapes=(size, times) -> (size[1] * times,))
    @test Array(call("julia::repeated", Tensor([1, 2]), 2)) == [1, 2, 1, 2]
end

@testset "errors" begin
    TX.define_operator("julia::failing(Tensor x) -> Tensor", (x, y) -> throw(DomainError(1));
                    shapes="(n)->(n)")
    TX.define_operator("julia::writing(Tensor x) -> Tensor", (x, y) -> x[1] = 0; shapes="(n)->(n)")
    @test kind_of(() -> call("julia::failing", Tensor([1.0]))) isa DomainError
    @test kind_of(() -> call("julia::writing", Tensor([1.0]))) === :read_only
    again() = TX.define_operator("julia::failing(Tensor x) -> Tensor", copy!; shapes="(n)->(n)")
    @test kind_of(again) === :invalid_argument
end
