// A matrix on another tensor's memory, to hand to a kernel that only reads it.
#pragma once

#include <ATen/core/Tensor.h>

#include <array>
#include <utility>

#include "assumed/fields.h"
#include "thread_state.h"

namespace tensorx {

// Unlike a view, it holds no reference to the tensor or its storage. So threads that share a weight
// do not contend for its reference count. Each thread keeps a few of these objects for reuse.
class BorrowedMatrix {
 public:
  using Pair = std::array<int64_t, 2>;

  // `tensor` must outlive it.
  BorrowedMatrix(const at::Tensor& tensor, Pair shape, Pair strides) {
    const bool has_layout = take_spare(tensor.dtype(), shape, strides);
    c10::TensorImpl& impl = *matrix_.unsafeGetTensorImpl();
    c10::StorageImpl& storage = *impl.unsafe_storage().unsafeGetStorageImpl();
    storage.set_data_ptr_noswap({const_cast<void*>(tensor.const_data_ptr()), c10::kCPU});
    storage.set_nbytes(tensor.storage().nbytes() - tensor.storage_offset() * tensor.itemsize());
    if (!has_layout) impl.set_sizes_and_strides(shape, strides);
  }
  BorrowedMatrix(const BorrowedMatrix&) = delete;
  BorrowedMatrix& operator=(const BorrowedMatrix&) = delete;
  ~BorrowedMatrix() {
    SpareMatrices& spare = this_thread.matrices;
    if (spare.count < spare.room && matrix_.use_count() == 1)
      spare.tensors[spare.count++] = matrix_.unsafeReleaseTensorImpl();
  }

  const at::Tensor& operator*() const { return matrix_; }

 private:
  // Lets a thread keep spare matrices from its first use of one, and frees them when it ends.
  struct Opening {
    Opening() {
      this_thread.matrices.opened = true;
      this_thread.matrices.room = this_thread.matrices.tensors.size();
    }
    ~Opening() {
      this_thread.matrices.room = 0;
      while (this_thread.matrices.count != 0) take(this_thread.matrices, 0);
    }
  };

  static at::Tensor take(SpareMatrices& spare, size_t place) {
    using Pointer = c10::intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>;
    void* const taken = std::exchange(spare.tensors[place], spare.tensors[spare.count - 1]);
    --spare.count;
    return at::Tensor(Pointer::reclaim(static_cast<c10::TensorImpl*>(taken)));
  }

  // Sets `matrix_`, and tells whether it has this layout already, as it does in a model's later
  // runs.
  bool take_spare(caffe2::TypeMeta dtype, Pair shape, Pair strides) {
    SpareMatrices& spare = this_thread.matrices;
    for (size_t place = 0; place < spare.count; ++place) {
      const auto& impl = *static_cast<const c10::TensorImpl*>(spare.tensors[place]);
      const int64_t *has_shape = Internals::layout(impl).sizes_data(),
                    *has_strides = Internals::layout(impl).strides_data();
      if (has_shape[0] == shape[0] && has_shape[1] == shape[1] && has_strides[0] == strides[0] &&
          has_strides[1] == strides[1] && impl.dtype() == dtype) {
        matrix_ = take(spare, place);
        return true;
      }
    }
    // A call borrows up to two, and both must find room afterwards.
    if (spare.count + 2u > spare.tensors.size()) matrix_ = take(spare, 0);
    if (!matrix_.defined() || matrix_.dtype() != dtype) matrix_ = blank(dtype);
    return false;
  }

  [[gnu::noinline]] static at::Tensor blank(caffe2::TypeMeta dtype) {
    if (!this_thread.matrices.opened) thread_local const Opening opening;
    c10::Storage storage(c10::Storage::use_byte_size_t(), 0, at::DataPtr(nullptr, c10::kCPU));
    return at::detail::make_tensor<c10::TensorImpl>(
        std::move(storage), c10::DispatchKeySet(c10::DispatchKey::CPU), dtype);
  }

  at::Tensor matrix_;
};

}  // namespace tensorx
