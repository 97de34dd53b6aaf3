// Second tensors on one memory, which autograd must see as one.
#include "operator.h"

namespace tensorx {
namespace {

const Builtin kShareVersion("share_version", [](Stack& stack) {
  stack[0].toTensor().unsafeGetTensorImpl()->set_version_counter(
      stack[1].toTensor().unsafeGetTensorImpl()->version_counter());
  stack.clear();
});

// The same elements on a storage that does not refuse a writable pointer.
const Builtin kUnguarded("unguarded", [](Stack& stack) {
  const at::Tensor& tensor = stack[0].toTensor();
  const c10::Storage& guarded = tensor.storage();
  at::DataPtr memory(
      const_cast<void*>(guarded.data()), new c10::Storage(guarded),
      [](void* held) { delete static_cast<c10::Storage*>(held); }, guarded.device());
  c10::TensorImpl& impl = *tensor.unsafeGetTensorImpl();
  at::Tensor alias(impl.shallow_copy_and_detach(impl.version_counter(), true));
  alias.unsafeGetTensorImpl()->set_storage_keep_dtype(c10::Storage(
      c10::Storage::use_byte_size_t(), guarded.nbytes(), std::move(memory), nullptr, false));
  stack = {std::move(alias)};
});

}  // namespace
}  // namespace tensorx
