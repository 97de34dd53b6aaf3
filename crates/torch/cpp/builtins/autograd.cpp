// Backward passes, and what the graph knows about a tensor.
#include <c10/core/GradMode.h>

#include <unordered_set>

#include "assumed/graph.h"
#include "failure.h"
#include "operator.h"
#include "streams.h"

namespace tensorx {
namespace {

const Builtin kSetGradEnabled("set_grad_enabled", [](Stack& stack) {
  const bool before = c10::GradMode::is_enabled();
  c10::GradMode::set_enabled(stack[0].toBool());
  stack = {before};
});

const Builtin kIsGradEnabled("is_grad_enabled",
                             [](Stack& stack) { stack = {c10::GradMode::is_enabled()}; });

const Builtin kRequiresGrad("requires_grad",
                            [](Stack& stack) { stack[0] = stack[0].toTensor().requires_grad(); });

const Builtin kNewLeaf("new_leaf", [](Stack& stack) {
  at::Tensor leaf = stack[0].toTensor().detach();
  leaf.set_requires_grad(stack[1].toBool());
  stack = {std::move(leaf)};
});

const Builtin kBumpVersion("bump_version", [](Stack& stack) {
  stack[0].toTensor().unsafeGetTensorImpl()->bump_version();
  stack.clear();
});

const Builtin kBackward("backward", [](Stack& stack) {
  const BackwardThreads threads;
  ag::backward({stack[0].toTensor()}, {stack[1].isNone() ? at::Tensor() : stack[1].toTensor()},
               stack[2].toBool());
  stack.clear();
});

const Builtin kGradients("gradients", [](Stack& stack) {
  const auto inputs = stack[1].toTensorVector();
  const BackwardThreads threads;
  auto gradients = ag::grad(stack[0].toTensorVector(), inputs, stack[2].toTensorVector(),
                            stack[3].toBool(), stack[4].toBool(), /*allow_unused=*/true);
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (!gradients[i].defined()) gradients[i] = inputs[i].new_zeros(inputs[i].sizes());
  }
  stack = {std::move(gradients)};
});

const Builtin kNodeCount("autograd_node_count", [](Stack& stack) {
  const auto root = stack[0].toTensor().grad_fn();
  std::unordered_set<const ag::Node*> seen;
  std::vector<const ag::Node*> pending{root.get()};
  while (!pending.empty()) {
    const ag::Node* node = pending.back();
    pending.pop_back();
    if (node == nullptr || !seen.insert(node).second) continue;
    for (const ag::Edge& edge : node->next_edges()) pending.push_back(edge.function.get());
  }
  stack = {static_cast<int64_t>(seen.size())};
});

struct HeldNode : torch::CustomClassHolder {
  NodePointer node;
};

const Builtin kGradAccumulator("grad_accumulator", [](Stack& stack) {
  const at::Tensor& leaf = stack[0].toTensor();
  if (!leaf.is_leaf() || !leaf.requires_grad()) {
    throw Failure(Fault::Argument, "only a leaf that requires a gradient has an accumulator");
  }
  auto held = c10::make_intrusive<HeldNode>();
  held->node = ag::impl::grad_accumulator(leaf);
  stack = {c10::IValue::make_capsule(std::move(held))};
});

}  // namespace
}  // namespace tensorx
