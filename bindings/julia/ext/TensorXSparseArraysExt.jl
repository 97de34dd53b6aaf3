"Lets a sparse matrix multiply a tensor without becoming dense."
module TensorXSparseArraysExt

using SparseArrays: AbstractSparseArray, findnz, sparse
import TensorX

TensorX.is_compressed(::AbstractSparseArray) = true
TensorX.compressed_entries(A::AbstractMatrix) = findnz(A isa AbstractSparseArray ? A : sparse(A))

end
