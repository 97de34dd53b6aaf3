#include "assumed/nodes.h"

#include "assumed/conformance.h"

namespace tensorx {
namespace {

struct TriplingNode : ag::Node {
  ag::variable_list apply(ag::variable_list&& grads) override {
    trial::require(grads.size() == 2 && !grads[0].defined(), "it got other gradients");
    trial::require(input_metadata(0).zeros_like().numel() == 2, "it forgot a result's shape");
    return {grads[1].mul(3)};
  }
};

const Assumption kOwnNode("a node of our own takes part in a backward pass", [] {
  const at::Tensor leaf = trial::ones({1}).requires_grad_();
  const at::Tensor result = trial::ones({1});
  const NodePointer node = new_node<TriplingNode>({leaf});
  add_result(node, trial::ones({2}, c10::kLong));
  add_result(node, result);
  result.backward();
  trial::require(leaf.grad().defined() && leaf.grad().item<float>() == 3, "it does not");
});

}  // namespace
}  // namespace tensorx
