// Backward passes, and what the graph knows about a tensor.
#include <unordered_set>

#include "assumed/graph.h"
#include "assumed/short_pass.h"
#include "failure.h"
#include "operator.h"
#include "streams.h"

namespace tensorx {
namespace {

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
  const ag::variable_list outputs{stack[0].toTensor()};
  const ag::variable_list seeds{stack[1].isNone() ? at::Tensor() : stack[1].toTensor()};
  const bool keeps_graph = stack[2].toBool();
  if (!run_short_pass(outputs, seeds, {}, keeps_graph)) {
    const BackwardThreads threads;
    ag::backward(outputs, seeds, keeps_graph);
  }
  stack.clear();
});

const Builtin kGradients("gradients", [](Stack& stack) {
  const auto outputs = stack[0].toTensorVector(), inputs = stack[1].toTensorVector();
  const auto seeds = stack[2].toTensorVector();
  const bool keeps_graph = stack[3].toBool(), is_recorded = stack[4].toBool();
  auto found = is_recorded ? std::nullopt : run_short_pass(outputs, seeds, inputs, keeps_graph);
  if (!found) {
    const BackwardThreads threads;
    found = ag::grad(outputs, inputs, seeds, keeps_graph, is_recorded, /*allow_unused=*/true);
  }
  ag::variable_list& gradients = *found;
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
