// `linear` on the CPU, computed as libtorch does but without its intermediate views and its copy.
#pragma once

#include <ATen/EmptyTensor.h>
#include <ATen/ops/addmm_native.h>
#include <ATen/ops/mm_ops.h>

#include <cstring>
#include <optional>

#include "assumed/borrowed_matrix.h"
#include "assumed/fields.h"
#include "assumed/graph.h"

namespace tensorx {

inline constexpr c10::DispatchKeySet kCpuKernel(c10::DispatchKey::CPU);

// The CPU kernel of `addmm`, without the wrapper that checks the operands and sizes the result.
struct AddmmKernel final : at::native::structured_addmm_out_cpu {
  const at::Tensor& maybe_get_output(int64_t) override { return none; }
  at::Tensor none;
};

// For ordinary CPU tensors that autograd does not record. It calls libtorch's matrix product on the
// same operands as libtorch's `linear` would. It returns an undefined tensor for any call that it
// does not handle.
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
  const BorrowedMatrix transposed(weight, {inputs, outputs},
                                  {weight.strides()[1], weight.strides()[0]});
  std::optional<BorrowedMatrix> flattened;
  if (shape.size() != 2)
    flattened.emplace(input, BorrowedMatrix::Pair{rows, inputs}, BorrowedMatrix::Pair{inputs, 1});
  const at::Tensor& matrix = flattened ? **flattened : input;

  at::Tensor result;
  if (bias == nullptr) {
    result = at::_ops::mm::redispatch(kCpuKernel, matrix, *transposed);
  } else {
    result = at::detail::empty_cpu({rows, outputs}, input.scalar_type());
    const size_t bytes = outputs * input.itemsize();
    const void* const from = bias->const_data_ptr();
    char* const to = static_cast<char*>(result.mutable_data_ptr());
    for (int64_t row = 0; row < rows; ++row) std::memcpy(to + row * bytes, from, bytes);
    AddmmKernel().impl(result, matrix, *transposed, 1, 1, result);
  }
  if (flattened) {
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

// Whether `recorded_linear` made the node.
bool is_linear_node(const ag::Node& node);

}  // namespace tensorx
