#include "assumed/graph.h"

#include "assumed/conformance.h"

namespace tensorx {
namespace {

const Assumption kGradSlot("a leaf's gradient is in its slot", [] {
  const at::Tensor leaf = trial::ones({1}).requires_grad_();
  leaf.mul(3).backward();
  trial::require(grad_slot(leaf).defined() && grad_slot(leaf).item<float>() == 3, "it is not");
});

const Assumption kAccumulatorMutex("an accumulator has a mutex, free between passes", [] {
  const at::Tensor leaf = trial::ones({1}).requires_grad_();
  const NodePointer accumulator = ag::impl::grad_accumulator(leaf);
  leaf.mul(3).backward();
  trial::require(accumulator == ag::impl::grad_accumulator(leaf), "the leaf has a new accumulator");
  trial::require(std::unique_lock(NodeMutex::of(*accumulator), std::try_to_lock).owns_lock(),
                 "it is still held");
});

const Assumption kRetainingHook("the hook that retains a gradient can be replaced", [] {
  const at::Tensor inner = trial::ones({1}).requires_grad_().mul(2);
  inner.retain_grad();
  const auto& hook = *inner.grad_fn()->retains_grad_hooks().at(inner.output_nr());
  // libtorch does not export the class's type information.
  const std::string type = typeid(hook).name();
  trial::require(type.find("CppFunctionSingleTensorPreHook") != type.npos, "it is a " + type);
  float seen = 0;
  retaining_hook(inner) = [&](const at::TensorBase& grad) {
    seen = at::Tensor(grad).item<float>();
    return at::TensorBase();
  };
  inner.mul(3).backward();
  trial::require(seen == 3 && !grad_slot(inner).defined(), "libtorch's own hook ran");
});

}  // namespace
}  // namespace tensorx
