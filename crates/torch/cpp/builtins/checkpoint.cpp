// The part of the graph that one function recorded. Its *sources* are the tensors from outside it
// that it depends on: its inputs, and whatever else it used, such as weights.
#include <ATen/ops/empty_strided.h>
#include <c10/util/ScopeExit.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "assumed/training.h"
#include "failure.h"
#include "operator.h"

namespace tensorx {
namespace {

// Calls `goes_on` for each edge below `outputs`, and follows the edge if it returns true.
template <class Visit>
void walk_edges(const ag::variable_list& outputs, Visit goes_on) {
  std::unordered_set<ag::Node*> seen;
  std::vector<ag::Node*> pending;
  for (const at::Tensor& output : outputs) pending.push_back(output.grad_fn().get());
  while (!pending.empty()) {
    ag::Node* node = pending.back();
    pending.pop_back();
    if (node == nullptr || !seen.insert(node).second) continue;
    for (ag::Edge& edge : node->next_edges()) {
      if (edge.is_valid() && goes_on(edge)) pending.push_back(edge.function.get());
    }
  }
}

// A tensor of the shape, dtype and device that `edge` carries, on one element's memory.
at::Tensor hollow_tensor(const ag::Edge& edge) {
  const auto& carried = edge.function->input_metadata(edge.input_nr);
  const auto shape = C10_AS_INTARRAYREF_SLOW(carried.shape_as_dim_vector());
  return at::empty_strided(shape, std::vector<int64_t>(shape.size(), 0),
                           carried.options().layout(c10::kStrided));
}

const Builtin kGraphMark("graph_mark",
                         [](Stack& stack) { stack = {static_cast<int64_t>(next_node_number())}; });

// A source that is not a leaf comes as a hollow tensor with its place in the graph.
const Builtin kGraphSources("graph_sources", [](Stack& stack) {
  const auto mark = static_cast<uint64_t>(stack[1].toInt());
  std::unordered_set<ag::Edge> found;
  ag::variable_list sources;
  walk_edges(stack[0].toTensorVector(), [&](const ag::Edge& edge) {
    if (was_made_here_since(*edge.function, mark)) return true;
    if (!found.insert(edge).second) return false;
    if (const at::Tensor* leaf = leaf_of(*edge.function)) {
      sources.push_back(*leaf);
    } else {
      sources.push_back(hollow_tensor(edge));
      ag::impl::set_gradient_edge(sources.back(), edge);
    }
    return false;
  });
  stack = {std::move(sources)};
});

// Computes the gradients of the sources, without going on into the graph behind them. During the
// pass each source is replaced by a new leaf. So no source's hooks run, and no gradient is counted
// twice where one source depends on another. Outputs beyond the last starting gradient were not
// used.
const Builtin kGradientsAtSources("gradients_at_sources", [](Stack& stack) {
  auto outputs = stack[0].toTensorVector();
  std::unordered_map<ag::Edge, ag::Edge> replacements;
  ag::variable_list leaves;
  for (const at::Tensor& source : stack[1].toTensorVector()) {
    const ag::Edge edge = ag::impl::gradient_edge(source);
    leaves.push_back(edge.is_valid() ? hollow_tensor(edge)
                                     : at::empty_strided({}, {}, source.options()));
    leaves.back().set_requires_grad(true);
    if (edge.is_valid()) replacements.emplace(edge, ag::impl::gradient_edge(leaves.back()));
  }

  std::vector<std::pair<ag::Edge*, ag::Edge>> moved;
  const auto move_back = c10::make_scope_exit([&] {
    for (auto& [edge, original] : moved) *edge = std::move(original);
  });
  std::unordered_set<ag::Edge> reached;
  // For each leaf that is not a source, the number of edges to it from outside this run's graph.
  std::unordered_map<ag::Node*, int64_t> outside_edges;
  walk_edges(outputs, [&](ag::Edge& edge) {
    const auto replacement = replacements.find(edge);
    if (replacement == replacements.end() && leaf_of(*edge.function) != nullptr)
      --outside_edges.try_emplace(edge.function.get(), edge.function.use_count()).first->second;
    if (replacement == replacements.end()) return true;
    reached.insert(edge);
    moved.emplace_back(&edge, edge);
    edge = replacement->second;
    return false;
  });
  // Every source should have been reached. A leaf may be missed harmlessly, if the function makes a
  // new one for itself in each run. But if this run used a leaf that another graph also uses, the
  // function has switched to a different tensor.
  const bool is_exchanged =
      std::ranges::any_of(outside_edges, [](const auto& entry) { return entry.second > 0; });
  for (const auto& entry : replacements) {
    if (!reached.contains(entry.first) &&
        (is_exchanged || leaf_of(*entry.first.function) == nullptr)) {
      throw Failure(Fault::Argument,
                    "the function did not use the same tensors when it ran again; it must do the "
                    "same work each time, on the calling thread");
    }
  }

  const auto starts = stack[2].toTensorVector();
  outputs.resize(starts.size());
  const bool create_graph = stack[3].toBool();
  c10::List<std::optional<at::Tensor>> gradients;
  for (at::Tensor& gradient :
       ag::grad(outputs, leaves, starts, create_graph, create_graph, /*allow_unused=*/true)) {
    gradients.push_back(gradient.defined() ? std::optional(std::move(gradient)) : std::nullopt);
  }
  stack = {std::move(gradients)};
});

}  // namespace
}  // namespace tensorx
