// What a tensor holds that libtorch has no public way to reach.
#pragma once

#include <ATen/core/Tensor.h>

namespace tensorx {

// Views a word that holds a borrowed TensorImpl pointer as a tensor, without changing its reference
// count.
inline const at::Tensor& borrow_tensor(const uint64_t& word) {
  static_assert(sizeof(at::Tensor) == sizeof(word));
  return reinterpret_cast<const at::Tensor&>(word);
}

// Stricter than `is_contiguous`: a dim of size 1 has its usual stride too. libtorch reads those
// when it chooses a kernel or a result's layout.
inline bool is_row_major(const at::Tensor& tensor) {
  if (!tensor.is_contiguous() || tensor.numel() == 0) return false;
  const auto shape = tensor.sizes(), strides = tensor.strides();
  int64_t next = 1;
  for (size_t dim = shape.size(); dim-- > 0; next *= shape[dim]) {
    if (strides[dim] != next) return false;
  }
  return true;
}

// Reaches the protected fields of a tensor.
struct Internals : c10::TensorImpl {
  // libtorch still checks this flag before any change of layout, but its setter ignores `false`.
  static void lock_layout(c10::TensorImpl& impl) {
    if (impl.allow_tensor_metadata_change()) {
      static_cast<Internals&>(impl).allow_tensor_metadata_change_ = false;
    }
  }

  static bool is_plainly_dense(const c10::TensorImpl& impl) {
    const auto& self = static_cast<const Internals&>(impl);
    return self.sizes_strides_policy_ == 0 && self.is_non_overlapping_and_dense_ && self.storage_;
  }

  static const c10::impl::SizesAndStrides& layout(const c10::TensorImpl& impl) {
    return static_cast<const Internals&>(impl).sizes_and_strides_;
  }
};

}  // namespace tensorx
