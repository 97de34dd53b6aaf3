// What hooks and checkpoints need of autograd's graph.
#pragma once

#include <ATen/SequenceNumber.h>
#include <ATen/record_function.h>
#include <torch/csrc/autograd/functions/accumulate_grad.h>

#include "assumed/graph.h"

namespace tensorx {

// The function that `register_hook` added last for the tensor's present value, if it is a `Hook`.
template <class Hook>
Hook* last_hook(const at::Tensor& tensor) {
  // Called for its effect: if a view's base has been written, this gives the view its new node, and
  // with it an empty list of hooks.
  tensor.grad_fn();
  const auto& hooks = ag::impl::materialize_autograd_meta(tensor)->cpp_hooks_list_;
  return hooks && !hooks->empty() ? hooks->back().template target<Hook>() : nullptr;
}

// The tensor whose gradient `node` adds up, if it is an accumulator.
inline const at::Tensor* leaf_of(const ag::Node& node) {
  const auto* accumulator = dynamic_cast<const ag::AccumulateGrad*>(&node);
  return accumulator != nullptr ? &accumulator->variable : nullptr;
}

// Each thread numbers the nodes that it makes.
inline uint64_t next_node_number() { return at::sequence_number::peek(); }

inline bool was_made_here_since(const ag::Node& node, uint64_t number) {
  return leaf_of(node) == nullptr && node.thread_id() == at::RecordFunction::currentThreadId() &&
         node.sequence_nr() >= number;
}

}  // namespace tensorx
