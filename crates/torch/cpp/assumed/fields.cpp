#include "assumed/fields.h"

#include "assumed/conformance.h"

namespace tensorx {
namespace {

const Assumption kTensorIsAPointer("a tensor is one pointer", [] {
  const at::Tensor tensor = trial::ones({3});
  const auto word = reinterpret_cast<uint64_t>(tensor.unsafeGetTensorImpl());
  trial::require(borrow_tensor(word).is_same(tensor), "a borrowed tensor is another one");
});

const Assumption kLayoutFields("a tensor's fields give its shape and strides", [] {
  const at::Tensor tensor = trial::ones({2, 3}).t();
  const auto& layout = Internals::layout(*tensor.unsafeGetTensorImpl());
  trial::require(layout.sizes_arrayref().equals({3, 2}) && layout.strides_arrayref().equals({1, 3}),
                 "they give others");
});

const Assumption kDenseFields("a tensor's fields tell whether it has gaps", [] {
  const auto is_dense = [](const at::Tensor& tensor) {
    return Internals::is_plainly_dense(*tensor.unsafeGetTensorImpl());
  };
  const at::Tensor matrix = trial::ones({2, 3});
  trial::require(is_dense(matrix) && is_dense(matrix.t()), "a dense tensor seems to have gaps");
  trial::require(!is_dense(matrix.select(1, 0)) && !is_dense(matrix.expand({2, 2, 3})),
                 "a column or a broadcast seems dense");
});

const Assumption kLockHolds("a locked layout cannot change, and its views can", [] {
  const at::Tensor locked = trial::ones({2, 3});
  Internals::lock_layout(*locked.unsafeGetTensorImpl());
  trial::refusal_of([&] { locked.t_(); });
  trial::refusal_of([&] { locked.set_(trial::ones({1})); });
  trial::require(locked.sizes().equals({2, 3}), "it changed all the same");
  trial::require(locked.view({6}).unsqueeze_(0).dim() == 2, "its view did not change");
});

const Assumption kReadOnlyCanBeRead("a storage that refuses writes can be read", [] {
  const at::Tensor read_only = trial::ones({3});
  read_only.storage().unsafeGetStorageImpl()->set_throw_on_mutable_data_ptr();
  trial::refusal_of([&] { read_only.select(0, 0).zero_(); });
  trial::require(read_only.add(read_only).sum().item<float>() == 6, "its values changed");
});

}  // namespace
}  // namespace tensorx
