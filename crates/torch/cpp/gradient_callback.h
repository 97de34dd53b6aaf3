// Runs a callback of the core's inside a backward pass.
#pragma once

#include <vector>

#include "callback_scope.h"
#include "failure.h"
#include "tensors.h"
#include "values.h"

namespace tensorx {

// A callback reads memory, so a gradient must not be a lazy negation or conjugate.
inline at::Tensor readable(const at::Tensor& grad) { return grad.resolve_conj().resolve_neg(); }

// The gradients that the HeldCallback in `capsule` gives for `tensors`. Some may be undefined.
inline std::vector<at::Tensor> run_callback(const c10::IValue& capsule,
                                            std::vector<at::Tensor> tensors) {
  const auto held = capsule.toCapsule();
  const Callback& callback = static_cast<const HeldCallback&>(*held).callback;
  std::vector<at::Tensor> gradients;
  gradients.reserve(tensors.size() + 1);

  std::vector<Description> descriptions;
  for (const at::Tensor& tensor : tensors) descriptions.push_back(describe(tensor));
  for (at::Tensor& tensor : tensors) tensor.unsafeReleaseTensorImpl();
  const auto give = [](void* list, void* native) {
    const auto word = reinterpret_cast<uint64_t>(native);
    static_cast<std::vector<at::Tensor>*>(list)->push_back(native != nullptr ? borrow_tensor(word)
                                                                             : at::Tensor());
  };
  if (const CallbackScope callers_state;
      void* error = callback.invoke(callback.context, descriptions.data(), descriptions.size(),
                                    &gradients, give)) {
    throw Raised(error, callback.release_error);
  }
  // libtorch may adopt a gradient that nobody else holds as a leaf's own, and add to it later. So
  // one whose memory is shared with another tensor is copied.
  for (at::Tensor& gradient : gradients) {
    if (gradient.defined() && gradient.use_count() == 1 && gradient.has_storage() &&
        gradient.storage().use_count() > 1)
      gradient = gradient.clone();
  }
  return gradients;
}

}  // namespace tensorx
