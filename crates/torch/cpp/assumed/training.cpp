#include "assumed/training.h"

#include "assumed/conformance.h"

namespace tensorx {
namespace {

const Assumption kLastHook("a tensor's last hook can be found, until the tensor is written", [] {
  struct Idle {
    at::TensorBase operator()(const at::TensorBase&) const { return {}; }
  };
  const at::Tensor inner = trial::ones({1}).requires_grad_().mul(2);
  static_cast<const at::TensorBase&>(inner).register_hook(Idle{});
  trial::require(last_hook<Idle>(inner) != nullptr, "it is not there");
  inner.mul_(2);
  trial::require(last_hook<Idle>(inner) == nullptr, "the new value has the old one's hooks");
});

const Assumption kNodeNumbers("a node's number tells when it was made", [] {
  const at::Tensor leaf = trial::ones({1}).requires_grad_(), before = leaf.mul(2);
  const uint64_t mark = next_node_number();
  trial::require(was_made_here_since(*before.mul(2).grad_fn(), mark), "a new one looks old");
  trial::require(!was_made_here_since(*before.grad_fn(), mark), "an old one looks new");
  const at::Tensor* found = leaf_of(*before.grad_fn()->next_edge(0).function);
  trial::require(found != nullptr && found->is_same(leaf), "an accumulator hides its leaf");
});

const Assumption kEdgesMove("a node's edge can be led elsewhere", [] {
  const at::Tensor first = trial::ones({1}).requires_grad_(), result = first.mul(3);
  const at::Tensor second = trial::ones({1}).requires_grad_();
  result.grad_fn()->next_edges()[0] = ag::impl::gradient_edge(second);
  trial::require(ag::grad({result}, {second})[0].item<float>() == 3, "no gradient follows it");
});

const Assumption kFusedOrder("a fused optimizer takes any order that its tensors share", [] {
  const at::Tensor param = trial::ones({3, 2}).t(), grad = trial::ones({3, 2}).cumsum(0).t();
  const auto op = c10::Dispatcher::singleton().findSchemaOrThrow("aten::_fused_sgd_", "");
  using List = std::vector<at::Tensor>;
  std::vector<c10::IValue> stack{List{param}, List{grad}, List{}, 0.0, 0.0, 1.0, 0.0};
  stack.insert(stack.end(), 3, false);
  stack.resize(op.schema().arguments().size());
  op.callBoxed(stack);
  trial::require(param.add(grad).equal(trial::ones({2, 3})), "it mixes their elements up");
});

}  // namespace
}  // namespace tensorx
