// A matrix on another tensor's memory, to hand to a kernel that only reads it.
#pragma once

#include <ATen/core/Tensor.h>

#include <array>
#include <utility>

#include "thread_state.h"

namespace tensorx {

// Unlike a view, it holds no reference to the tensor or its storage. So threads that share a weight
// do not contend for its reference count. Each thread keeps a few of these objects for reuse.
class BorrowedMatrix {
 public:
  using Pair = std::array<int64_t, 2>;

  // `tensor` must outlive it.
  BorrowedMatrix(const at::Tensor& tensor, Pair shape, Pair strides) {
    SpareMatrices& spare = this_thread.matrices;
    if (spare.count != 0) matrix_ = take(spare);
    if (!matrix_.defined() || matrix_.dtype() != tensor.dtype()) matrix_ = blank(tensor.dtype());
    c10::TensorImpl& impl = *matrix_.unsafeGetTensorImpl();
    c10::StorageImpl& storage = *impl.unsafe_storage().unsafeGetStorageImpl();
    storage.set_data_ptr_noswap({const_cast<void*>(tensor.const_data_ptr()), c10::kCPU});
    storage.set_nbytes(tensor.storage().nbytes() - tensor.storage_offset() * tensor.itemsize());
    impl.set_sizes_and_strides(shape, strides);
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
      while (this_thread.matrices.count != 0) take(this_thread.matrices);
    }
  };

  static at::Tensor take(SpareMatrices& spare) {
    using Pointer = c10::intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>;
    return at::Tensor(
        Pointer::reclaim(static_cast<c10::TensorImpl*>(spare.tensors[--spare.count])));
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
