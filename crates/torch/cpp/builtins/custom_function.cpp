// A graph node whose backward pass is a callback of the core's.
#include <ATen/ops/tensor.h>

#include "assumed/graph.h"
#include "gradient_callback.h"
#include "operator.h"

namespace tensorx {
namespace {

// What `forward` needs besides the inputs. Not a tensor, so it takes no gradient.
struct Computed {
  ag::variable_list outputs;
  c10::IValue callback;
  bool recomputes = false;
};

struct CustomFunction : ag::Function<CustomFunction> {
  static ag::variable_list forward(ag::AutogradContext* context, at::TensorList inputs,
                                   const Computed& computed) {
    ag::variable_list saved = inputs.vec();
    ag::variable_list outputs;
    // Fresh tensors on the same memory: the caller's own must not join the graph. On an input's
    // memory, a later write to the output would change that input behind autograd's back.
    for (const at::Tensor& output : computed.outputs) {
      const auto is_under_it = [&](const at::Tensor& input) {
        return input.requires_grad() && input.has_storage() && output.has_storage() &&
               input.is_alias_of(output);
      };
      outputs.push_back(std::ranges::any_of(inputs, is_under_it) ? output.clone()
                                                                 : output.detach());
    }
    if (!computed.recomputes) saved.insert(saved.end(), outputs.begin(), outputs.end());
    // Zeros sent back through an unused output would become NaN where its slope is infinite.
    context->set_materialize_grads(!computed.recomputes);
    context->saved_data["recomputes"] = computed.recomputes;
    context->save_for_backward(std::move(saved));
    context->saved_data["callback"] = computed.callback;
    return outputs;
  }

  static ag::variable_list backward(ag::AutogradContext* context,
                                    const ag::variable_list& grad_outputs) {
    ag::variable_list tensors = context->get_saved_variables();
    std::vector<int64_t> used;
    for (size_t place = 0; place < grad_outputs.size(); ++place) {
      if (!grad_outputs[place].defined()) continue;
      tensors.push_back(readable(grad_outputs[place]));
      used.push_back(static_cast<int64_t>(place));
    }
    if (context->saved_data["recomputes"].toBool()) tensors.push_back(at::tensor(used, at::kLong));
    ag::variable_list gradients = run_callback(context->saved_data["callback"], std::move(tensors));
    gradients.emplace_back();
    return gradients;
  }
};

const Builtin kAttachBackward("attach_backward", [](Stack& stack) {
  const auto inputs = stack[0].toTensorVector();
  stack = {
      CustomFunction::apply(at::TensorList(inputs), Computed{stack[1].toTensorVector(), stack[2]})};
});

// The callback gets the inputs, the gradients of the outputs that were used, and a tensor of those
// outputs' places. It does not get the outputs, so they may be freed or written to.
const Builtin kAttachRecomputation("attach_recomputation", [](Stack& stack) {
  const auto inputs = stack[0].toTensorVector();
  stack = {CustomFunction::apply(at::TensorList(inputs),
                                 Computed{stack[1].toTensorVector(), stack[2], true})};
});

}  // namespace
}  // namespace tensorx
