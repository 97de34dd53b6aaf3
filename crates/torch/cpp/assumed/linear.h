// What `linear` comes down to on the CPU, without the views and the copy by which libtorch gets
// there.
#pragma once

#include <ATen/EmptyTensor.h>
#include <ATen/ops/addmm_ops.h>
#include <ATen/ops/mm_ops.h>

#include <cstring>

#include "assumed/fields.h"

namespace tensorx {

// A matrix on the memory of `tensor`, which must outlive it. Unlike a view it counts no reference
// to the tensor or its storage, so threads that share a weight write to no common cache line.
inline at::Tensor borrowed_matrix(const at::Tensor& tensor, std::array<int64_t, 2> shape,
                                  std::array<int64_t, 2> strides) {
  const size_t skipped = tensor.storage_offset() * tensor.itemsize();
  c10::Storage storage(c10::Storage::use_byte_size_t(), tensor.storage().nbytes() - skipped,
                       at::DataPtr(const_cast<void*>(tensor.const_data_ptr()), c10::kCPU));
  at::Tensor matrix = at::detail::make_tensor<c10::TensorImpl>(
      std::move(storage), c10::DispatchKeySet(c10::DispatchKey::CPU), tensor.dtype());
  matrix.unsafeGetTensorImpl()->set_sizes_and_strides(shape, strides);
  return matrix;
}

// For ordinary CPU tensors that autograd does not record. The product is libtorch's, on the
// operands that its own `linear` would give it. The result is undefined for any call but the usual
// one.
inline at::Tensor direct_linear(const at::Tensor& input, const at::Tensor& weight,
                                const at::Tensor* bias) {
  const auto shape = input.sizes();
  if (shape.empty() || weight.dim() != 2 || !c10::isFloatingType(input.scalar_type()) ||
      weight.dtype() != input.dtype() || input.numel() == 0 || weight.numel() == 0) {
    return {};
  }
  const int64_t outputs = weight.sizes()[0], inputs = weight.sizes()[1];
  if (shape.back() != inputs || (shape.size() != 2 && !is_row_major(input))) return {};
  if (bias != nullptr && (bias->dim() != 1 || bias->numel() != outputs ||
                          bias->dtype() != input.dtype() || !bias->is_contiguous())) {
    return {};
  }
  const int64_t rows = input.numel() / inputs;
  const at::Tensor transposed =
      borrowed_matrix(weight, {inputs, outputs}, {weight.strides()[1], weight.strides()[0]});
  const at::Tensor flattened =
      shape.size() == 2 ? at::Tensor() : borrowed_matrix(input, {rows, inputs}, {inputs, 1});
  const at::Tensor& matrix = flattened.defined() ? flattened : input;

  constexpr c10::DispatchKeySet kCpuKernel(c10::DispatchKey::CPU);
  at::Tensor result;
  if (bias == nullptr) {
    result = at::_ops::mm::redispatch(kCpuKernel, matrix, transposed);
  } else {
    result = at::detail::empty_cpu({rows, outputs}, input.scalar_type());
    const size_t bytes = outputs * input.itemsize();
    const void* const from = bias->const_data_ptr();
    char* const to = static_cast<char*>(result.mutable_data_ptr());
    for (int64_t row = 0; row < rows; ++row) std::memcpy(to + row * bytes, from, bytes);
    at::_ops::addmm_::redispatch(kCpuKernel, result, matrix, transposed, 1, 1);
  }
  if (flattened.defined()) {
    at::DimVector whole(shape);
    whole.back() = outputs;
    result.unsafeGetTensorImpl()->set_sizes_contiguous(whole);
  }
  return result;
}

// As `direct_linear` where autograd records, if only the input wants a gradient, as when a
// simulation asks a trained network for forces.
at::Tensor recorded_linear(const at::Tensor& input, const at::Tensor& weight,
                           const at::Tensor* bias, c10::DispatchKeySet idle_keys);

}  // namespace tensorx
