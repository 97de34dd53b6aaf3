// Whether a pointwise operator may put its result where its first argument is.
#include <ATen/ExpandUtils.h>
#include <c10/core/GradMode.h>

#include "bridge.h"
#include "tensors.h"
#include "thread_state.h"

namespace tensorx {
namespace {

bool is_plain(const at::Tensor& tensor) {
  return is_ordinary_cpu(*tensor.unsafeGetTensorImpl()) && is_row_major(tensor);
}

// Whether nothing else can see the tensor's memory. A view, a graph that has saved the tensor, or
// PyTorch would each hold the tensor or its storage. A storage with no allocator is on someone
// else's memory.
bool has_one_holder(const at::Tensor& tensor) {
  const c10::Storage& storage = tensor.storage();
  return tensor.use_count() == 1 && storage.use_count() == 1 && storage.allocator() != nullptr &&
         storage.nbytes() == tensor.nbytes();
}

}  // namespace

bool may_overwrite(const Native* target, const Native* other) noexcept {
  const uint64_t words[] = {reinterpret_cast<uint64_t>(target), reinterpret_cast<uint64_t>(other)};
  const at::Tensor &first = borrow_tensor(words[0]), &second = borrow_tensor(words[1]);
  // Autocast does not apply to in-place operators, so the result's dtype could differ.
  if (is_autocasting(this_thread) || first.requires_grad() || !is_plain(first) ||
      !c10::isFloatingType(first.scalar_type()) || !has_one_holder(first)) {
    return false;
  }
  return other == nullptr ||
         (other != target && is_plain(second) && second.dtype() == first.dtype() &&
          at::is_expandable_to(second.sizes(), first.sizes()) &&
          !(second.requires_grad() && c10::GradMode::is_enabled()));
}

}  // namespace tensorx
