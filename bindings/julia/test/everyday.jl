# Base's, LinearAlgebra's and Statistics' everyday functions, and the later entries of the table.

using SparseArrays

A, v = scattered(3, 4), scattered(4)
S = A[:, 1:3] + 2I
P = S * S'

@testset "Base" begin
    for f in (diff, sort!, reverse!, sortperm, x -> sort(x; by=abs, rev=true), x -> circshift(x, 1),
              x -> filter(>(0), x), x -> findall(>(0), x), x -> findfirst(<(0), x), issorted, iszero,
              x -> clamp!(x, -0.2, 0.2), x -> repeat(x; inner=2, outer=2), x -> kron(x, x),
              x -> unique(round.(x)), x -> exp10.(x), x -> sinc.(x), x -> partialsort(x, 2),
              x -> partialsort(x, 1:2; rev=true))
        @test agrees(f, v)
    end
    for f in (x -> diff(x; dims=2), x -> sort!(x; dims=1), x -> circshift(x, (1, -1)), rotl90, rotr90,
              rot180, x -> repeat(x; inner=(1, 2)), x -> kron(x, x), x -> filter(<(0), x),
              x -> sortperm(x; dims=1), x -> sortperm(x; dims=2, rev=true))
        @test agrees(f, A)
    end
    @test matches(diff, [true, false, true]) && matches(x -> gcd.(x, 6), [4, 9])
    @test throws_alike(UndefKeywordError, diff, A)
end

@testset "norms neither overflow nor vanish" begin
    for x in ([3e200, 4e200], [3e-200, 4e-200], Float32[3f30, 4f30], [0.0, 0.0], [Inf, 1], Float64[],
              [3, 4], [3e200im, 4e200]), p in (2, 1, 3, Inf)
        @test norm(Tensor(x), p)[] ≈ norm(x, p)
    end
    @test isnan(norm(Tensor([NaN, 1]))[])
    @test gradient(norm, [3e200, 4e200])[1] ≈ [0.6, 0.8]
end

@testset "LinearAlgebra" begin
    for f in (opnorm, x -> opnorm(x, 1), rank, pinv, diag, svdvals, normalize, istriu, issymmetric)
        @test agrees(f, A)
    end
    for f in (cond, logdet, x -> logabsdet(-x)[2], eigvals, isposdef, ishermitian, one, x -> cholesky(x).U)
        @test agrees(f, P)
    end
    @test agrees(eigvals, [0.0 -1; 1 0]) && agrees(eigvals, [1.0 5; 0 -2]) && agrees(diagm, v)
    @test agrees(x -> diagm(1 => x), v) && agrees(x -> diagm(-2 => x), v)
    @test agrees(cross, v[1:3], v[2:4]) && agrees(dot, v[1:3], A, v)
    @test agrees((y, x) -> axpy!(2, x, y), v, 3v) && agrees(x -> rmul!(x, 3), A)
    @test agrees((c, a) -> mul!(c, a, a, 2, 3), P, S)
    t = Tensor(S)
    U, σ, V = svd(t)
    Q, R = qr(t)
    L, W, p = lu(t)
    λ, X = eigen(t)
    @test U * diagm(σ) * V' ≈ S && Q * R ≈ S && L * W ≈ S[Array(p), :]
    @test S * Array(X) ≈ Array(X) * Diagonal(Array(λ))
    @test throws_alike(PosDefException, cholesky, -P) && throws_alike(DomainError, logdet, -P)
end

@testset "Statistics" begin
    for f in (median, x -> median(x; dims=2), cov, x -> cov(x; dims=2, corrected=false), cor)
        @test agrees(f, A)
    end
    @test agrees(cov, v, v .^ 2) && agrees(cor, v, v .^ 2) && throws_alike(DimensionMismatch, cov, v, v[1:3])
    @test agrees(x -> quantile(x, 0.3), v) && agrees(x -> quantile(x, [0.1, 0.9]), v)
end

@testset "a sparse or banded matrix is not made dense" begin
    band = Tridiagonal([1.0, 2, 3], [4.0, 5, 6, 7], [-1.0, -2, -3])
    for M in (band, Diagonal(v), sparse(band), sparse(band)', Symmetric(sparse(band)), UpperTriangular(band))
        D = Matrix(M)
        @test M * Tensor(v) ≈ D * v && Tensor(A) * M ≈ A * D && M \ Tensor(v) ≈ D \ v
        @test gradient(x -> sum(M * x), v)[1] ≈ D' * ones(4)
    end
    @test gradient(x -> sum(sparse(band) \ x), v)[1] ≈ Matrix(band)' \ ones(4)
    @test Tensor(A) / band ≈ A / Matrix(band)
    @test sparse([1 0; 2 3]) * Tensor(Float32[1, 2]) == [1, 8]
    @test_throws DimensionMismatch band * Tensor(ones(3))
    n = 4000
    for M in (sparse([1], [n], [2.0], n, n), Diagonal(fill(2.0, n)))
        t = TX.ones(Float64, n)
        @test (M * t)[1] == 2 && @allocated(M * t) < n^2 * sizeof(Float64) ÷ 4
    end
end

@testset "later operators count from 1, and take choices and absent arguments" begin
    t = Tensor(A)
    @test TX.amax(t, 2) ≈ vec(maximum(A; dims=2)) && TX.amax(t)[] == maximum(A)
    @test TX.sum(t, (1, 2); keepdim=true) ≈ [sum(A);;] && TX.diagonal(t) == diag(A)
    @test TX.sort(t, 1; stable=true).values == sort(A; dims=1)
    @test TX.argmax(t, 2; keepdim=true) == argmax.(eachrow(A))[:, :]
    @test TX.fft_fft(Tensor(ones(4)); norm=:ortho) ≈ [2, 0, 0, 0]
    @test TX.div(Tensor([-7]), 2; rounding_mode=:floor) == [-4]
    @test TX.searchsorted(Tensor([10, 20]), [5, 15]) == searchsortedfirst.(Ref([10, 20]), [5, 15])
    @test TX.nonzero_tuple(Tensor([0 1; 0 0])) == [[1], [2]]
    @test TX.tensor_split_at(Tensor(v), [2]) == [v[1:1], v[2:4]]
    @test TX.index_put(Tensor(zeros(2, 2)), (nothing, [2]), 1.0) == [0 1; 0 1]
    @test TX.lerp(t, zeros(3), [1.0, 0, 0]) ≈ A .* [0, 1, 1] && TX.erf.(t) == TX.erf(t)
    @test TX.unique(Tensor([7, 3, 7])) == [3, 7]
    @test TX.unique(Tensor([7, 3, 7]); return_inverse=true).inverse == [2, 1, 2]
    rows = Tensor([1.0 1; 2 2])
    @test TX.allclose(rows, [1.0, 2]) && TX.dist(rows, [1.0, 2])[] == 0
    @test TX.masked_select(rows, [false, true]) == [2, 2]
    @test_throws "ortho" TX.fft_fft(t; norm=:unit)
end

@testset "a median or a quantile beside an infinity" begin
    for x in ([1, Inf], [1, Inf, Inf], [-Inf, -Inf, 2], [1, NaN, 2], [-1.7e308, 1.7e308], Float32[3, 1])
        @test matches(median, x)
        @test matches(x -> median(x; dims=2), [x'; -x'])
    end
    @test matches(x -> quantile(x, 0.25), [1, Inf])
    @test throws_alike(ArgumentError, median, Float64[])
    @test gradient(median, [4.0, 1, 9, 2])[1] == [0.5, 0, 0, 0.5]
end

@testset "reducing along dimensions" begin
    for dims in (1, 2, (3, 1), 4)
        @test agrees(x -> reduce(+, x; dims), scattered(5, 4, 3))
        @test matches(x -> mapreduce(abs, max, x; dims, init=0.5), scattered(5, 4, 3))
        @test extrema(Tensor(scattered(5, 4, 3)); dims) == extrema(scattered(5, 4, 3); dims)
    end
    @test matches(x -> reduce((a, b) -> b, x; dims=1, init=0.0), scattered(7, 2))
    @test matches(x -> reduce(+, x; dims=1), [true false])
    @test matches(x -> reduce(*, x; dims=1), zeros(0, 2))
    @test reduce(+, Tensor([1, 2, 3])) === 6
    @test gradient(x -> sum(reduce(*, x; dims=1)), [2.0, 3, 5])[1] == [15, 10, 6]
    @test argmin(Tensor([true, false, true])) == 2
end
