# Sparse and banded matrices beside a tensor. Products and solutions never make them dense.

const Banded = Union{LinearAlgebra.Diagonal,LinearAlgebra.Bidiagonal,LinearAlgebra.Tridiagonal,
                     LinearAlgebra.SymTridiagonal}
const KeepsBand = Union{LinearAlgebra.Adjoint,LinearAlgebra.Transpose,LinearAlgebra.Symmetric,
                        LinearAlgebra.Hermitian,LinearAlgebra.AbstractTriangular}

is_banded(A) = A isa Banded || (A isa KeepsBand && is_banded(parent(A)))

"Whether `A` is one of SparseArrays' own, or wraps one. The package extension adds the method."
is_compressed(A::AbstractArray) = parent(A) !== A && is_compressed(parent(A))

"The rows, columns and values that a compressed matrix stores."
function compressed_entries end

"Whether a dense copy of `A` could be far larger than `A`."
is_compact(A::AbstractArray) = A isa AbstractMatrix && (is_banded(A) || is_compressed(A))

function entries_of(A::AbstractMatrix)
    is_banded(A) || return compressed_entries(A)
    n = size(A, 1)
    rows, columns = collect(1:n), collect(1:n)
    if !(A isa LinearAlgebra.Diagonal)
        append!(rows, 2:n, 1:(n - 1))
        append!(columns, 1:(n - 1), 2:n)
    end
    return rows, columns, eltype(A)[A[i, j] for (i, j) in zip(rows, columns)]
end

"`A * t`, or `transpose(A) * t`, where `A` is compact and `t` is a vector or a matrix."
function compact_product(A::AbstractMatrix, t::Tensor, is_transposed::Bool)
    rows, columns, entries = entries_of(A)
    positions = is_transposed ? [columns rows] : [rows columns]
    weights, dense = summands(to_device_of(Tensor(entries), t), t)
    T = promote_type(eltype(weights), eltype(dense))
    matrix = sparse_coo_tensor(to_device_of(Base.transpose(Tensor(positions)), t), as_type(weights, T),
                               is_transposed ? reverse(size(A)) : size(A))
    product = sparse_mm(matrix, with_rank(as_type(dense, T), 2))
    return ndims(t) == 1 ? squeeze(product, 2) : product
end

is_matrix_or_vector(t::Tensor) = ndims(t) in (1, 2)

function Base.:*(A::AbstractArray, t::Tensor)
    is_compact(A) && is_matrix_or_vector(t) || return as_tensor(A) * t
    size(A, 2) == size(t, 1) || throw_product(A, t)
    return compact_product(A, t, false)
end

function Base.:*(t::Tensor, A::AbstractArray)
    is_compact(A) && is_matrix_or_vector(t) || return t * as_tensor(A)
    size(t, 2) == size(A, 1) || throw_product(t, A)
    return Base.transpose(compact_product(A, Base.transpose(t), true))
end

# libtorch has no sparse solver on the CPU, so Julia's own does the forward and the backward pass.
function Base.:\(A::AbstractArray, t::Tensor)
    is_compact(A) && is_matrix_or_vector(t) || return as_tensor(A) \ t
    solved(M, right::Tensor) = to_device_of(Tensor(M \ Array(right)), right)
    is_tracked(t) || return solved(A, t)
    backward(_, _, grads) = (to_dtype(solved(Base.copy(A'), grads[1]), raw_dtype(t)),)
    return custom_function(right -> solved(A, right), backward, t)
end

Base.:/(t::Tensor, A::AbstractArray) =
    is_compact(A) ? Base.copy(Base.adjoint(Base.copy(A') \ Base.adjoint(t))) : t / as_tensor(A)
