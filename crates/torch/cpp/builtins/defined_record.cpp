// Autograd for an operator that a user has defined. Its backward pass is a call of another
// operator, so it can be traced, batched and differentiated as any call can.
#include <ATen/core/LegacyTypeDispatch.h>

#include "assumed/nodes.h"
#include "builtins/defined_operator.h"
#include "failure.h"

namespace tensorx {
namespace {

struct DefinedBackward : ag::Node {
  std::string name() const override { return forward->operator_name().name + "Backward"; }

  void release_variables() override {
    const std::lock_guard lock(mutex_);
    for (ag::SavedVariable& tensor : tensors) tensor.reset_data();
  }

  ag::variable_list apply(ag::variable_list&& grads) override {
    if (!backward) refuse();
    Stack stack = saved_arguments();
    // The positions, among the tensors, of those that take a gradient.
    std::vector<size_t> wanted;
    ag::variable_list inputs;
    for (const c10::IValue& argument : stack) {
      if (!argument.isTensor()) continue;
      if (takes_gradient(argument.toTensor())) wanted.push_back(inputs.size());
      inputs.push_back(argument.toTensor());
    }
    const size_t count = inputs.size();
    for (size_t i = 0; i < grads.size(); ++i)
      stack.emplace_back(grads[i].defined() ? grads[i] : input_metadata(i).zeros_like());
    backward->callBoxed(stack);
    if (stack.size() != count && stack.size() != wanted.size()) {
      throw Failure(Fault::Argument, c10::str(backward->operator_name(), " gives ", stack.size(),
                                              " gradients, but ", forward->operator_name(), " had ",
                                              wanted.size(), " floating tensors"));
    }
    ag::variable_list gradients(count);
    for (size_t i = 0; i < wanted.size(); ++i) {
      gradients[wanted[i]] = stack[stack.size() == count ? wanted[i] : i].toTensor();
      check_fits(gradients[wanted[i]], inputs[wanted[i]]);
    }
    return gradients;
  }

  // Refuses a gradient of the wrong shape or of integers, which the engine would silently sum or
  // cast.
  void check_fits(const at::Tensor& gradient, const at::Tensor& input) const {
    bool fits = takes_gradient(gradient) && gradient.dim() == input.dim();
    for (int64_t dim = 0; fits && dim < input.dim(); ++dim)
      fits = gradient.sym_size(dim).sym_eq(input.sym_size(dim)).expect_true(__FILE__, __LINE__);
    if (fits) return;
    throw Failure(Fault::Argument, c10::str(backward->operator_name(), " gives a gradient that is ",
                                            gradient.scalar_type(), " ", gradient.sym_sizes(),
                                            " for an argument of ", forward->operator_name(),
                                            " that is ", input.scalar_type(), " ",
                                            input.sym_sizes(), "; correct its shapes or dtypes"));
  }

  Stack saved_arguments() {
    const std::lock_guard lock(mutex_);
    Stack stack = arguments;
    auto tensor = tensors.begin();
    for (c10::IValue& argument : stack) {
      if (argument.isNone()) argument = (tensor++)->unpack();
    }
    return stack;
  }

  [[noreturn]] void refuse() const {
    const std::string& own = forward->operator_name().name;
    const std::string_view suffix = "__backward";
    if (!own.ends_with(suffix))
      throw Failure(Fault::Unsupported,
                    own + " has no derivative: it was defined with no backward");
    throw Failure(Fault::Unsupported,
                  own.substr(0, own.size() - suffix.size()) +
                      " has no second derivative: its backward is a kernel; to get one, give the "
                      "name of another defined operator as its backward");
  }

  std::optional<c10::OperatorHandle> forward, backward;
  // None stands for the next of `tensors`.
  Stack arguments;
  std::vector<ag::SavedVariable> tensors;
};

struct Recording final : c10::OperatorKernel {
  explicit Recording(const std::string& backward) {
    const size_t dot = backward.find('.');
    backward_name = {backward.substr(0, dot), dot == backward.npos ? "" : backward.substr(dot + 1)};
  }

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys, Stack* stack) {
    const size_t first = stack->size() - op.schema().arguments().size();
    const auto arguments = std::span(*stack).subspan(first);
    bool requires_grad = false;
    for (const c10::IValue& argument : arguments) {
      if (!argument.isTensor()) continue;
      requires_grad |= argument.toTensor().requires_grad();
      if (argument.toTensor()._fw_grad(0).defined()) {
        throw Failure(Fault::Unsupported, op.operator_name().name +
                                              " has no forward-mode derivative; use reverse mode");
      }
    }
    NodePointer node;
    if (requires_grad && c10::GradMode::is_enabled()) node = node_for(op, arguments);
    {
      const at::AutoDispatchBelowADInplaceOrView below;
      op.redispatchBoxed(keys & c10::after_ADInplaceOrView_keyset, stack);
    }
    for (size_t i = first; node && i < stack->size(); ++i) add_result(node, (*stack)[i].toTensor());
  }

  NodePointer node_for(const c10::OperatorHandle& op, std::span<c10::IValue> arguments) const {
    ag::variable_list tensors;
    for (const c10::IValue& argument : arguments) {
      if (argument.isTensor()) tensors.push_back(argument.toTensor());
    }
    auto node = new_node<DefinedBackward>(tensors);
    node->forward = op;
    if (backward_name.name.empty()) return node;
    node->backward = c10::Dispatcher::singleton().findSchemaOrThrow(
        backward_name.name.c_str(), backward_name.overload_name.c_str());
    for (const c10::IValue& argument : arguments)
      node->arguments.push_back(argument.isTensor() ? c10::IValue() : argument);
    for (const at::Tensor& tensor : tensors) node->tensors.emplace_back(tensor, false);
    return node;
  }

  c10::OperatorName backward_name{"", ""};
};

}  // namespace

c10::KernelFunction recording_kernel(const std::string& backward) {
  return c10::KernelFunction::makeFromBoxedFunctor(std::make_unique<Recording>(backward));
}

}  // namespace tensorx
