#include "assumed/short_pass.h"

#include <c10/core/GradMode.h>
#include <c10/util/flat_hash_map.h>
#include <torch/csrc/autograd/anomaly_mode.h>
#include <torch/csrc/autograd/engine.h>
#include <torch/csrc/autograd/functions/accumulate_grad.h>

#include <algorithm>
#include <atomic>
#include <string_view>

#include "assumed/conformance.h"
#include "assumed/linear.h"
#include "settings.h"

namespace tensorx {
namespace {

std::atomic<bool> has_shared_a_tensor{false};

bool is_accumulator(const ag::Node& node) { return typeid(node) == typeid(ag::AccumulateGrad); }

// Whether the node is the derivative of one of libtorch's operators, which runs no user's code.
bool is_derivative(const ag::Node& node) {
  return std::string_view(typeid(node).name()).starts_with("N5torch8autograd9generated") ||
         is_linear_node(node);
}

bool needs_no_engine(ag::Node& node) {
  for (uint32_t i = 0; i < node.num_inputs(); ++i) {
    if (!node.input_metadata(i).device().is_cpu()) return false;
  }
  return (is_derivative(node) || is_accumulator(node)) && node.pre_hooks().empty() &&
         node.post_hooks().empty() && node.tensor_pre_hooks().empty() &&
         node.retains_grad_hooks().empty() && !node.tensor_post_acc_grad_hooks();
}

// Adds two gradients as the engine does. Later versions also take the node that will get the sum.
template <class Buffer = ag::InputBuffer>
at::Tensor sum_of(at::Tensor first, at::Tensor second, ag::Node* node) {
  Buffer sum(1);
  for (at::Tensor* term : {&first, &second}) {
    if constexpr (requires { sum.add(0, std::move(*term), std::nullopt, std::nullopt, node); }) {
      sum.add(0, std::move(*term), std::nullopt, std::nullopt, node);
    } else {
      sum.add(0, std::move(*term), std::nullopt, std::nullopt);
    }
  }
  return sum[0];
}

class ShortPass {
 public:
  explicit ShortPass(bool keeps_graph) : keeps_graph_(keeps_graph) { nodes_.reserve(16); }

  // Each of the next two returns false if the engine must run the pass.

  bool add_input(const at::Tensor& input) {
    if (!input.requires_grad() || input.grad_fn()) return false;
    const NodePointer accumulator = ag::impl::try_get_grad_accumulator(input);
    inputs_.push_back(accumulator);
    if (!accumulator) return true;
    nodes_[accumulator.get()].is_input = true;
    return needs_no_engine(*accumulator);
  }

  // Counts the edges that lead to each node.
  bool explore(const ag::edge_list& roots) {
    c10::SmallVector<const ag::edge_list*, 16> unexplored{&roots};
    while (!unexplored.empty()) {
      for (const ag::Edge& edge : *unexplored.pop_back_val()) {
        if (!edge.is_valid()) continue;
        ag::Node& node = *edge.function;
        Waiting& waiting = nodes_[&node];
        if (waiting.edges++ != 0 || waiting.is_input) continue;
        if (!needs_no_engine(node) || (!inputs_.empty() && is_accumulator(node))) return false;
        unexplored.push_back(&node.next_edges());
      }
    }
    return true;
  }

  ag::variable_list run(const ag::edge_list& roots, ag::variable_list seeds) {
    const c10::AutoGradMode not_recorded(false);
    pass_on(roots, std::move(seeds));
    while (!ready_.empty()) {
      std::pop_heap(ready_.begin(), ready_.end(), is_older);
      run_node(*ready_.pop_back_val());
    }
    ag::variable_list found(inputs_.size());
    for (size_t i = 0; i < found.size(); ++i) {
      const ag::variable_list& grads = nodes_[inputs_[i].get()].grads;
      if (!grads.empty()) found[i] = grads[0];
    }
    return found;
  }

 private:
  struct Waiting {
    // Those that have not yet brought their gradient.
    size_t edges = 0;
    ag::variable_list grads;
    bool is_input = false;
  };

  // Of the nodes that are ready, the engine runs the newest. That fixes the order of every sum.
  static bool is_older(const ag::Node* one, const ag::Node* other) {
    return one->sequence_nr() < other->sequence_nr();
  }

  void run_node(ag::Node& node) {
    if (!keeps_graph_) node.will_release_variables();
    ag::variable_list grads = node(std::exchange(nodes_[&node].grads, {}));
    ag::validate_outputs(node.next_edges(), grads, [&](const std::string& fault) {
      return "Function " + node.name() + " returned an " + fault;
    });
    if (!keeps_graph_) node.release_variables();
    pass_on(node.next_edges(), std::move(grads));
  }

  void pass_on(const ag::edge_list& edges, ag::variable_list grads) {
    for (size_t i = 0; i < edges.size(); ++i) {
      if (!edges[i].is_valid()) continue;
      ag::Node* const next = edges[i].function.get();
      Waiting& waiting = nodes_[next];
      waiting.grads.resize(next->num_inputs());
      at::Tensor& held = waiting.grads.at(edges[i].input_nr);
      held =
          held.defined() ? sum_of(std::move(held), std::move(grads[i]), next) : std::move(grads[i]);
      if (--waiting.edges != 0 || waiting.is_input) continue;
      ready_.push_back(next);
      std::push_heap(ready_.begin(), ready_.end(), is_older);
    }
  }

  bool keeps_graph_;
  c10::SmallVector<NodePointer, 4> inputs_;
  ska::flat_hash_map<ag::Node*, Waiting> nodes_;
  c10::SmallVector<ag::Node*, 16> ready_;
};

// The gradient that the pass starts from, or an undefined tensor if it is not a plain one.
at::Tensor seed_for(const at::Tensor& output, const at::Tensor& given) {
  if (!output.is_cpu() || output.layout() != c10::kStrided) return {};
  if (!given.defined()) {
    if (output.numel() != 1 || !output.is_floating_point()) return {};
    at::Tensor one = at::detail::empty_cpu(output.sizes(), output.scalar_type());
    return one.fill_(1);
  }
  const bool fits = given.is_cpu() && given.layout() == c10::kStrided &&
                    given.dtype() == output.dtype() && given.sizes() == output.sizes();
  return fits ? given : at::Tensor();
}

std::optional<ag::variable_list> short_pass(const ag::variable_list& outputs,
                                            const ag::variable_list& seeds,
                                            const ag::variable_list& inputs, bool keeps_graph) {
  ShortPass pass(keeps_graph);
  ag::edge_list roots;
  ag::variable_list starts;
  for (size_t i = 0; i < outputs.size(); ++i) {
    roots.emplace_back(outputs[i].grad_fn(), outputs[i].output_nr());
    starts.push_back(seed_for(outputs[i], seeds.empty() ? at::Tensor() : seeds.at(i)));
    if (!roots.back().is_valid() || !starts.back().defined()) return std::nullopt;
  }
  const auto add_input = [&](const at::Tensor& input) { return pass.add_input(input); };
  if (!std::ranges::all_of(inputs, add_input) || !pass.explore(roots)) return std::nullopt;
  return pass.run(roots, std::move(starts));
}

const Assumption kShortPass("a backward pass can call the nodes without the engine", [] {
  const at::Tensor input = trial::ones({2, 7}).cumsum(1).sin().requires_grad_();
  const at::Tensor shift = trial::ones({7}).requires_grad_(), inner = input.add(shift).tanh();
  const at::Tensor output = inner.mul(inner).add(inner.exp()).mul(input).t().sum();
  const auto own = short_pass({output}, {}, {input, shift}, true);
  trial::require(own.has_value(), "the nodes are of unknown types");
  short_pass({output}, {}, {}, true);
  const ag::variable_list whole = ag::grad({output}, {input, shift}, {}, true);
  trial::require((*own)[0].equal(whole[0]) && (*own)[1].equal(whole[1]) && input.grad().defined() &&
                     input.grad().equal(whole[0]),
                 "it gives other gradients");
  input.register_hook([](const at::Tensor&) {});
  trial::require(!short_pass({output}, {}, {}, true), "a hook goes unnoticed");
});

}  // namespace

std::optional<ag::variable_list> run_short_pass(const ag::variable_list& outputs,
                                                const ag::variable_list& seeds,
                                                const ag::variable_list& inputs, bool keeps_graph) {
  // Inside another pass, the nodes would ask that one which gradients are wanted.
  if (plain_calls || has_shared_a_tensor.load(std::memory_order_relaxed) ||
      ag::AnomalyMode::is_enabled() || ag::get_current_graph_task_id() != -1) {
    return std::nullopt;
  }
  return short_pass(outputs, seeds, inputs, keeps_graph);
}

void note_shared_tensor() { has_shared_a_tensor = true; }

}  // namespace tensorx
