// Autograd's private headers, and the parts of its graph that have no public way in.
#pragma once

#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/cpp_hook.h>
#include <torch/csrc/autograd/custom_function.h>
#include <torch/csrc/autograd/function.h>
#include <torch/csrc/autograd/variable.h>

#include <mutex>

namespace tensorx {

namespace ag = torch::autograd;

// A shared pointer in some versions, and an intrusive one in others.
using NodePointer = decltype(ag::Edge::function);

// A backward pass holds an accumulator's mutex while it writes the gradient of its leaf.
struct NodeMutex : ag::Node {
  static std::mutex& of(ag::Node& node) { return node.*(&NodeMutex::mutex_); }
};

// Where a tensor keeps its gradient.
inline at::Tensor& grad_slot(const at::Tensor& tensor) {
  return ag::impl::materialize_autograd_meta(tensor)->grad_;
}

// The function that stores the gradient of a tensor on which `retain_grad` has been called.
inline auto& retaining_hook(const at::Tensor& tensor) {
  auto& hook = *tensor.grad_fn()->retains_grad_hooks().at(tensor.output_nr());
  return static_cast<ag::CppFunctionSingleTensorPreHook&>(hook).hook_;
}

}  // namespace tensorx
