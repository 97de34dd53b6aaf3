// A graph node whose backward pass is a callback of the core's.
#include "assumed/graph.h"
#include "callback_scope.h"
#include "failure.h"
#include "operator.h"
#include "tensors.h"
#include "values.h"

namespace tensorx {
namespace {

// What `forward` needs besides the inputs. Not a tensor, so it takes no gradient.
struct Computed {
  ag::variable_list outputs;
  c10::IValue callback;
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
    saved.insert(saved.end(), outputs.begin(), outputs.end());
    context->save_for_backward(std::move(saved));
    context->saved_data["callback"] = computed.callback;
    return outputs;
  }

  static ag::variable_list backward(ag::AutogradContext* context,
                                    const ag::variable_list& grad_outputs) {
    const auto held = context->saved_data["callback"].toCapsule();
    const Callback& callback = static_cast<const HeldCallback&>(*held).callback;
    ag::variable_list tensors = context->get_saved_variables();
    ag::variable_list gradients;
    gradients.reserve(tensors.size() + 1);
    // A callback reads memory, so a gradient must not be a lazy negation or conjugate.
    for (const at::Tensor& grad : grad_outputs)
      tensors.push_back(grad.resolve_conj().resolve_neg());

    std::vector<Description> descriptions;
    for (const at::Tensor& tensor : tensors) descriptions.push_back(describe(tensor));
    for (at::Tensor& tensor : tensors) tensor.unsafeReleaseTensorImpl();
    const auto give = [](void* list, void* native) {
      const auto word = reinterpret_cast<uint64_t>(native);
      static_cast<ag::variable_list*>(list)->push_back(native != nullptr ? borrow_tensor(word)
                                                                         : at::Tensor());
    };
    if (const CallbackScope callers_state;
        void* error = callback.invoke(callback.context, descriptions.data(), descriptions.size(),
                                      &gradients, give)) {
      throw Raised(error, callback.release_error);
    }
    // libtorch may keep a gradient that nobody else holds as a leaf's own, and add to it later.
    for (at::Tensor& gradient : gradients) {
      if (gradient.defined() && gradient.use_count() == 1 && gradient.has_storage() &&
          gradient.storage().use_count() > 1)
        gradient = gradient.clone();
    }
    gradients.emplace_back();
    return gradients;
  }
};

const Builtin kAttachBackward("attach_backward", [](Stack& stack) {
  const auto inputs = stack[0].toTensorVector();
  stack = {
      CustomFunction::apply(at::TensorList(inputs), Computed{stack[1].toTensorVector(), stack[2]})};
});

}  // namespace
}  // namespace tensorx
