# LinearAlgebra's functions. Each that gives a number gives a tensor of no dimensions, which autograd
# can follow, and each factorization is a named tuple of tensors.

const LA = LinearAlgebra

"`t` as a square matrix of floats."
float_square(t::Tensor) = floating(square_matrix(t))

function LA.dot(a::Tensor, b::Tensor)
    length(a) == length(b) || throw_sizes(a, b)
    return sum(mul(promoted(Base.conj(vec(a)), vec(b))...))
end
LA.dot(a::Tensor, b::AbstractArray) = LA.dot(a, as_tensor(b))
LA.dot(a::AbstractArray, b::Tensor) = LA.dot(as_tensor(a), b)
LA.dot(x::Tensor, A::Union{Tensor,AbstractMatrix}, y::Tensor) = LA.dot(x, A * y)

function LA.norm(t::Tensor, p::Real=2)
    x = floating(t)
    isempty(x) && return sum(abs(x))
    p in (0, 1, Inf, -Inf) && return linalg_vector_norm(x, p)
    # The powers of the elements may overflow or vanish where the norm does not.
    extreme = (p > 0 ? max : min)(abs(detach(x)))
    scale = where_scalar(bitwise_and(isfinite(extreme), greater_scalar(extreme, 0)), extreme, 1)
    return mul(linalg_vector_norm(div(x, scale), p), scale)
end

LA.normalize(t::Tensor, p::Real=2) = floating(t) / LA.norm(t, p)
LA.normalize!(t::Tensor, p::Real=2) = store!(t, LA.normalize(t, p))
LA.opnorm(t::Tensor, p::Real=2) = linalg_matrix_norm(floating(t), p)
LA.cond(t::Tensor, p::Real=2) = linalg_cond(floating(t), p)
LA.tr(t::Tensor) = trace(countable(square_matrix(t)))
LA.det(t::Tensor) = linalg_det(float_square(t))
LA.logabsdet(t::Tensor) = reverse(Tuple(linalg_slogdet(float_square(t))))

function LA.logdet(t::Tensor)
    magnitude, phase = LA.logabsdet(t)
    eltype(t) <: Real && item(phase) < 0 && throw(DomainError(item(phase), "the determinant is negative"))
    return logdet(float_square(t))
end

"The relative tolerance that Julia takes for a singular value of `t` to be zero."
default_rtol(t::Tensor, atol::Real) =
    atol > 0 ? 0.0 : Base.minimum(size(t)) * eps(Base.real(float(eltype(t))))

LA.rank(t::Tensor; atol::Real=0, rtol::Real=default_rtol(t, atol)) =
    item(linalg_matrix_rank(floating(with_rank(t, 2)); atol, rtol))
LA.pinv(t::Tensor; atol::Real=0, rtol::Real=default_rtol(t, atol)) =
    linalg_pinv(floating(with_rank(t, 2)); atol, rtol)

LA.cross(a::Tensor, b::Tensor) = size(a) == size(b) == (3,) ? linalg_cross(summands(a, b)...) :
    throw(DimensionMismatch("a cross product takes two vectors of length 3"))

function Base.kron(a::Tensor, b::Tensor)
    rank = Base.max(ndims(a), ndims(b))
    return kron(map(t -> contiguous(with_rank(t, rank)), promoted(a, b))...)
end

LA.diag(t::Tensor, k::Integer=0) = ndims(t) == 2 ? diag(t, k) :
    throw(ArgumentError("`diag` takes a matrix; `diagm` makes one of a vector"))
LA.diagm(t::Tensor) = LA.diagm(0 => t)
LA.diagm((k, t)::Pair{<:Integer,Tensor}) =
    ndims(t) == 1 ? diag(t, k) : throw(ArgumentError("`diagm` takes a vector"))

is_square(t::Tensor) = ndims(t) == 2 && size(t, 1) == size(t, 2)
LA.issymmetric(t::Tensor) = is_square(t) && item(all(equal(t, Base.transpose(t))))
LA.ishermitian(t::Tensor) = is_square(t) && item(all(equal(t, Base.adjoint(t))))
LA.isposdef(t::Tensor) = LA.ishermitian(t) && item(linalg_cholesky_ex(floating(t)).info) == 0
LA.istriu(t::Tensor, k::Integer=0) = item(all(equal(t, triu(t, k))))
LA.istril(t::Tensor, k::Integer=0) = item(all(equal(t, tril(t, k))))

function LA.svd(t::Tensor; full::Bool=false)
    U, S, Vt = linalg_svd(floating(with_rank(t, 2)), full)
    return (; U, S, V=Base.adjoint(Vt), Vt)
end

LA.svdvals(t::Tensor) = linalg_svdvals(floating(with_rank(t, 2)))
LA.qr(t::Tensor) = linalg_qr(floating(with_rank(t, 2)))

function LA.lu(t::Tensor)
    P, L, U = linalg_lu(floating(t))
    return (; L, U, p=argmax(Base.real(detach(P)), 1))
end

function LA.cholesky(t::Tensor)
    LA.ishermitian(square_matrix(t)) || throw(LA.PosDefException(-1))
    L, info = linalg_cholesky_ex(floating(t))
    item(info) == 0 || throw(LA.PosDefException(item(info)))
    return (; L, U=Base.adjoint(L))
end

# As in Julia, the values rise by real and then imaginary part, and are real if they all can be.
function LA.eigen(t::Tensor)
    found, vectors = (LA.ishermitian(t) ? linalg_eigh : linalg_eig)(float_square(t))
    eltype(found) <: Real && return (; values=found, vectors)
    numbers = Array(found)
    order = sortperm(numbers; by=reim)
    plain = eltype(t) <: Real && Base.all(Base.isreal, numbers) ? Base.real : identity
    return (values=plain(index_select(found, 1, order)), vectors=plain(index_select(vectors, 2, order)))
end

LA.eigvals(t::Tensor) = LA.ishermitian(t) ? linalg_eigvalsh(floating(t)) : LA.eigen(t).values
LA.eigvecs(t::Tensor) = LA.eigen(t).vectors

const Factor = Union{Tensor,AbstractArray}

LA.mul!(target::Tensor, a::Factor, b::Factor) = Base.copy!(target, a * b)
LA.mul!(target::Tensor, a::Factor, b::Factor, α::Number, β::Number) = LA.axpby!(α, a * b, β, target)
LA.rmul!(t::Tensor, x::Number) = store!(t, t * x)
LA.lmul!(x::Number, t::Tensor) = store!(t, x * t)
LA.axpy!(α::Number, x::Factor, y::Tensor) = store!(y, α * x + y)
# With a `β` of zero, what `y` held is not read, so a NaN there does not spread.
LA.axpby!(α::Number, x::Factor, β::Number, y::Tensor) = Base.copy!(y, iszero(β) ? α * x : α * x + β * y)
