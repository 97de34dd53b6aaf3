// Graph nodes of our own, made as libtorch makes those of its operators. Unlike a custom function,
// such a node also works under `torch.func`.
#pragma once

#include <torch/csrc/autograd/functions/utils.h>
#include <torch/csrc/autograd/saved_variable.h>

#include <memory>
#include <type_traits>

#include "assumed/graph.h"

namespace tensorx {

// A new node with an edge to each of `inputs`.
template <class T, class Pointer = NodePointer>
auto new_node(const ag::variable_list& inputs) {
  const auto node = [] {
    if constexpr (std::is_same_v<Pointer, std::shared_ptr<ag::Node>>) {
      // This deleter keeps a long chain of nodes off the stack.
      return std::shared_ptr<T>(new T(), [](T* unused) { deleteNode(unused); });
    } else {
      return c10::make_intrusive<T>();
    }
  }();
  node->set_next_edges(ag::collect_next_edges(inputs));
  return node;
}

inline bool takes_gradient(const at::Tensor& tensor) {
  return tensor.is_floating_point() || tensor.is_complex();
}

// Makes `result` the node's next result. One that takes no gradient only holds its place.
inline void add_result(const NodePointer& node, const at::Tensor& result) {
  if (takes_gradient(result)) {
    ag::set_history(result, node);
  } else {
    node->add_input_metadata(result);
  }
}

}  // namespace tensorx
