// What a tensor holds that libtorch has no public way to reach.
#pragma once

#include <ATen/core/Tensor.h>

namespace tensorx {

// A word that holds a borrowed TensorImpl pointer, seen as a tensor without touching its count.
inline const at::Tensor& borrow_tensor(const uint64_t& word) {
  static_assert(sizeof(at::Tensor) == sizeof(word));
  return reinterpret_cast<const at::Tensor&>(word);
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
