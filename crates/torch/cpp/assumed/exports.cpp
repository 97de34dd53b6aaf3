#include "assumed/exports.h"

#include <ATen/DLConvertor.h>
#include <ATen/EmptyTensor.h>

#include "assumed/conformance.h"
#include "assumed/version.h"
#include "bridge.h"

namespace tensorx {
namespace {

// It stays null if this libtorch's structs are not as assumed, and then none is recognized.
const Opaque* libtorchs_deleter = nullptr;

const at::Tensor& tensor_in(const Opaque* context) {
  return *reinterpret_cast<const at::Tensor*>(context);
}

#if TENSORX_SINCE(11)
// Calls `look` with the deleter and the context of an export of `tensor`.
template <class Look>
bool look_at_export(const at::Tensor& tensor, Look look) {
  DLManagedTensorVersioned* const managed = at::toDLPackVersioned(tensor);
  const bool answer = look(reinterpret_cast<const Opaque*>(managed->deleter),
                           static_cast<const Opaque*>(managed->manager_ctx));
  managed->deleter(managed);
  return answer;
}

const Assumption kExportsShowTheirTensor("a DLPack export's context begins with its tensor", [] {
  const auto is_plain = [](const at::Tensor& t) { return look_at_export(t, is_plain_export); };
  trial::require(is_plain(trial::ones({2, 1})), "a plain tensor is not recognized");
  trial::require(!is_plain(trial::ones({2, 1}).requires_grad_()), "a gradient does not show");
  trial::require(!is_plain(trial::ones({2, 1})._neg_view()), "a lazy negation does not show");
});
#endif

}  // namespace

void recognize_exports() noexcept {
#if TENSORX_SINCE(11)
  try {
    const at::Tensor tensor = at::detail::empty_cpu({1}, at::kFloat);
    look_at_export(tensor, [&](const Opaque* deleter, const Opaque* context) {
      if (context != nullptr && tensor_in(context).is_same(tensor)) libtorchs_deleter = deleter;
      return true;
    });
  } catch (const std::exception&) {
  }
#endif
}

bool is_plain_export(const Opaque* deleter, const Opaque* context) noexcept {
  using K = c10::DispatchKey;
  constexpr c10::DispatchKeySet kOdd{K::Negative, K::Conjugate, K::ZeroTensor, K::Python};
  if (deleter == nullptr || deleter != libtorchs_deleter) return false;
  const at::Tensor& tensor = tensor_in(context);
  return !tensor.key_set().has_any(kOdd) && !tensor.requires_grad();
}

}  // namespace tensorx
