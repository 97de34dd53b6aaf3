#include "assumed/linear.h"

#include "assumed/conformance.h"
#include "assumed/keys.h"
#include "assumed/modes.h"
#include "assumed/nodes.h"

namespace tensorx {
namespace {

bool has_tangent(const at::Tensor& tensor) { return tensor._fw_grad(0).defined(); }

// Goes straight to the kernel if every dispatch key before it would pass the call on.
at::Tensor product(const at::Tensor& left, const at::Tensor& right) {
  if (c10::GradMode::is_enabled() || any_mode(thread_keys()) ||
      !is_ordinary_cpu(*left.unsafeGetTensorImpl()) || has_tangent(left)) {
    return left.mm(right);
  }
  const SkipKeys skip(thread_keys(), c10::autograd_dispatch_keyset_with_ADInplaceOrView);
  return at::_ops::mm::redispatch(kCpuKernel, left, right);
}

// Computes the input's gradient with the same single product that libtorch's own nodes would.
// Autograd can record that product in turn.
struct LinearBackward : ag::Node {
  std::string name() const override { return "LinearBackward"; }

  void release_variables() override {
    const std::lock_guard lock(mutex_);
    weight.reset_data();
  }

  ag::variable_list apply(ag::variable_list&& grads) override {
    const std::lock_guard lock(mutex_);
    const at::Tensor matrix = weight.unpack(), &grad = grads[0];
    if (!grad.defined()) return {at::Tensor()};
    if (grad.dim() == 2) return {product(grad, matrix)};
    at::DimVector shape(grad.sizes());
    shape.back() = matrix.size(1);
    return {product(grad.reshape({-1, matrix.size(0)}), matrix).reshape(shape)};
  }

  ag::SavedVariable weight;
};

}  // namespace

at::Tensor recorded_linear(const at::Tensor& input, const at::Tensor& weight,
                           const at::Tensor* bias, c10::DispatchKeySet idle_keys) {
  const auto is_fixed = [](const at::Tensor& it) {
    return !it.requires_grad() && !has_tangent(it);
  };
  // An input whose last dim is 1 also counts as column-major, and libtorch would then transpose the
  // product. It takes the usual path.
  if (!is_fixed(weight) || (bias != nullptr && !is_fixed(*bias)) || has_tangent(input) ||
      input.dim() == 0 || input.sizes().back() == 1 || !is_row_major(input)) {
    return {};
  }
  at::Tensor result;
  {
    const SkipKeys skip(thread_keys(), idle_keys);
    result = direct_linear(input, weight, bias);
  }
  if (!result.defined()) return result;
  const SavedTensorHooks hooks(false);
  const auto node = new_node<LinearBackward>({input});
  node->weight = ag::SavedVariable(weight, false);
  add_result(node, result);
  return result;
}

bool is_linear_node(const ag::Node& node) { return typeid(node) == typeid(LinearBackward); }

namespace {

// Values whose sums depend on their order.
at::Tensor uneven(at::IntArrayRef shape) {
  const at::Tensor ones = trial::ones(shape);
  return ones.flatten().cumsum(0).sin().view(shape);
}

const Assumption kLinearIsOneProduct("linear adds one matrix product to its bias", [] {
  const at::Tensor weight = uneven({5, 37}), bias = uneven({5});
  for (const at::Tensor& input : {uneven({37}), uneven({3, 37}), uneven({2, 3, 37})}) {
    for (const at::Tensor* given : {&bias, static_cast<const at::Tensor*>(nullptr)}) {
      const at::Tensor own = direct_linear(input, weight, given);
      const c10::IValue last = given != nullptr ? *given : c10::IValue();
      const at::Tensor whole = trial::run("aten::linear", "", {input, weight, last}).toTensor();
      trial::require(own.defined() && own.equal(whole) && own.strides() == whole.strides(),
                     c10::str("it gives another result for an input of shape ", input.sizes()));
    }
  }
});

const Assumption kLinearGradient("the gradient of linear's input is one matrix product", [] {
  const at::Tensor weight = uneven({37, 5}), seed = uneven({2, 3, 37});
  const at::Tensor input = uneven({2, 3, 5}).detach().requires_grad_();
  const at::Tensor own = recorded_linear(input, weight, nullptr, c10::autograd_dispatch_keyset);
  const at::Tensor whole = trial::run("aten::linear", "", {input, weight}).toTensor();
  trial::require(ag::grad({own}, {input}, {seed})[0].equal(ag::grad({whole}, {input}, {seed})[0]),
                 "it is another");
});

}  // namespace
}  // namespace tensorx
