// Optimizers, clipping and loss scaling.
#pragma once

#include <initializer_list>
#include <string>
#include <tensorx/weights.hpp>
#include <type_traits>
#include <utility>
#include <vector>

namespace tx {

/// A parameter that takes what a `TensorList` takes, or `NamedTensors` in the order of their names.
/// It borrows.
class ParameterList {
 public:
  ParameterList() = default;
  ParameterList(std::initializer_list<detail::Listed> tensors)
      : ParameterList(TensorList(tensors)) {}
  template <class List, class = std::enable_if_t<std::is_constructible_v<TensorList, const List&>>>
  ParameterList(const List& tensors) {
    const TensorList list(tensors);
    handles_.assign(list.data(), list.data() + list.size());
  }
  ParameterList(const NamedTensors& tensors) {
    for (const auto& entry : tensors) handles_.push_back(detail::handle_of(entry.second));
  }

  /// The C handles.
  tx_tensor* const* data() const noexcept { return handles_.data(); }
  size_t size() const noexcept { return handles_.size(); }

 private:
  std::vector<tx_tensor*> handles_;
};

/// One of an optimizer's options, such as `{"lr", 0.01}` or `{"nesterov", true}`. It borrows the
/// name.
struct OptimizerOption : tx_optimizer_option {
  template <class Number, class = std::enable_if_t<std::is_arithmetic_v<Number>>>
  OptimizerOption(const char* option, Number number) noexcept
      : tx_optimizer_option{option, static_cast<double>(number)} {}
};
static_assert(sizeof(OptimizerOption) == sizeof(tx_optimizer_option));

using OptimizerOptions = std::vector<OptimizerOption>;

/// Updates parameters in place from their gradients, as `torch.optim` does. A call that throws
/// leaves the parameters and the state as they were. It holds its own handles on the parameters.
class Optimizer {
 public:
  /// `kind` is a `TX_OPTIMIZER_` value, which lists its options. The first group is `params`,
  /// unless that is empty, and later groups start from the same `options`.
  Optimizer(int32_t kind, const ParameterList& params, const OptimizerOptions& options = {}) {
    detail::check_abi();
    handle_.reset(detail::output_of<tx_optimizer*>(tx_optimizer_new, kind, params.data(),
                                                   params.size(), options.data(), options.size()));
  }

  /// The C handle, borrowed; null once moved from.
  tx_optimizer* get() const noexcept { return handle_.get(); }

  /// Adds a group of parameters with options of its own.
  void add_group(const ParameterList& params, const OptimizerOptions& options = {}) {
    check(tx_optimizer_add_group(get(), params.data(), params.size(), options.data(),
                                 options.size()));
  }
  size_t group_count() const { return detail::output_of<size_t>(tx_optimizer_group_count, get()); }

  /// The value of one of a group's options.
  double option(size_t group, const std::string& name) const {
    return detail::output_of<double>(tx_optimizer_get_option, get(), group, detail::c_string(name));
  }
  /// Changes some of a group's options, for the steps from now on.
  void set_options(size_t group, const OptimizerOptions& options) {
    check(tx_optimizer_set_options(get(), group, options.data(), options.size()));
  }
  /// Sets the learning rate of every group.
  void set_lr(double lr) { check(tx_optimizer_set_lr(get(), lr)); }

  /// Drops every parameter's gradient, or else fills it with zeros in place.
  void zero_grad(bool set_to_none = true) { check(tx_optimizer_zero_grad(get(), set_to_none)); }

  /// Updates each parameter that has a gradient.
  void step() { check(tx_optimizer_step(get())); }

  /// A step with `closure()`, which clears the gradients, computes them anew and returns the loss
  /// as a tensor or a number. It runs once, or several times for L-BFGS. Gives the first loss.
  template <class Closure>
  double step(Closure&& closure) {
    auto evaluate = [&]() -> double {
      const auto loss = closure();
      if constexpr (std::is_arithmetic_v<decltype(loss)>) {
        return static_cast<double>(loss);
      } else {
        return loss.template item<double>();
      }
    };
    const tx_closure_fn run = [](void* context, double* loss) noexcept {
      return detail::as_callback([&] { *loss = (*static_cast<decltype(evaluate)*>(context))(); });
    };
    return detail::output_of<double>(tx_optimizer_step_with, get(), run, &evaluate);
  }

  /// All that `load_state_dict` needs. The moments and counts are the optimizer's own memory, which
  /// the next step changes.
  NamedTensors state_dict() const {
    return detail::named_tensors(detail::output_of<tx_weights*>(tx_optimizer_state_dict, get()));
  }
  /// Restores a copy of a state. It must come from an optimizer of this kind, with parameters of
  /// the same shapes.
  void load_state_dict(const NamedTensors& state) {
    detail::load_named(tx_optimizer_load_state_dict, get(), state);
  }

 private:
  detail::Owned<tx_optimizer, tx_optimizer_release> handle_;
};

/// An optimizer of one kind: `tx::AdamW optimizer(model.parameters(), {{"lr", 1e-4}})`.
template <int32_t Kind>
class OptimizerOf : public Optimizer {
 public:
  explicit OptimizerOf(const ParameterList& params, const OptimizerOptions& options = {})
      : Optimizer(Kind, params, options) {}
};

using SGD = OptimizerOf<TX_OPTIMIZER_SGD>;
using Adam = OptimizerOf<TX_OPTIMIZER_ADAM>;
using AdamW = OptimizerOf<TX_OPTIMIZER_ADAMW>;
using LBFGS = OptimizerOf<TX_OPTIMIZER_LBFGS>;

/// Scales the gradients so that their joint norm is at most `max_norm`, and gives the norm before.
inline Tensor clip_grad_norm_(const ParameterList& params, double max_norm, double norm_type = 2,
                              bool error_if_nonfinite = false) {
  return Tensor::adopt(detail::output_of<tx_tensor*>(
      tx_clip_grad_norm_, params.data(), params.size(), max_norm, norm_type, error_if_nonfinite));
}

/// Clamps each element of the gradients to between `-clip_value` and `clip_value`.
inline void clip_grad_value_(const ParameterList& params, double clip_value) {
  check(tx_clip_grad_value_(params.data(), params.size(), clip_value));
}

/// Loss scaling for float16. Each iteration is a backward pass from `scale(loss)`, a `step` for
/// each optimizer, and one `update`.
class GradScaler {
 public:
  explicit GradScaler(double init_scale = 65536, double growth_factor = 2,
                      double backoff_factor = 0.5, int64_t growth_interval = 2000) {
    detail::check_abi();
    handle_.reset(detail::output_of<tx_grad_scaler*>(tx_grad_scaler_new, init_scale, growth_factor,
                                                     backoff_factor, growth_interval));
  }

  /// The C handle, borrowed; null once moved from.
  tx_grad_scaler* get() const noexcept { return handle_.get(); }

  Tensor scale(const Tensor& loss) {
    return Tensor::adopt(
        detail::output_of<tx_tensor*>(tx_grad_scaler_scale, get(), detail::handle_of(loss)));
  }
  /// Divides the optimizer's gradients by the scale now, so that they can be clipped.
  void unscale(Optimizer& optimizer) { check(tx_grad_scaler_unscale(get(), optimizer.get())); }
  /// Unscales if need be, and takes the step unless a gradient is NaN or infinite.
  void step(Optimizer& optimizer) { check(tx_grad_scaler_step(get(), optimizer.get())); }
  /// Ends the iteration, and chooses the next one's scale.
  void update() { check(tx_grad_scaler_update(get())); }
  double get_scale() const { return detail::output_of<double>(tx_grad_scaler_get_scale, get()); }

  NamedTensors state_dict() const {
    return detail::named_tensors(detail::output_of<tx_weights*>(tx_grad_scaler_state_dict, get()));
  }
  void load_state_dict(const NamedTensors& state) {
    detail::load_named(tx_grad_scaler_load_state_dict, get(), state);
  }

 private:
  detail::Owned<tx_grad_scaler, tx_grad_scaler_release> handle_;
};

}  // namespace tx
