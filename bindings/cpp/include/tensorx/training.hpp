// Autocast, the random state, gradient hooks and checkpoints.
#pragma once

#include <optional>
#include <tensorx/autograd.hpp>
#include <type_traits>
#include <utility>
#include <vector>

namespace tx {

/// The dtype that the calling thread's operators cast to on devices of this type, if they do.
inline std::optional<DType> autocast_dtype(Device device) {
  detail::check_abi();
  bool enabled = false;
  const DType dtype = detail::output_of<tx_dtype>(tx_autocast_dtype, device, &enabled);
  return enabled ? std::optional(dtype) : std::nullopt;
}

/// Makes the calling thread's operators cast to `float16` or `bfloat16` as PyTorch's autocast does,
/// on every device of this type, until the end of the scope. `std::nullopt` turns it off.
class AutocastGuard {
 public:
  [[nodiscard]] AutocastGuard(Device device, std::optional<DType> dtype)
      : device_(device), previous_(autocast_dtype(device)) {
    check(tx_set_autocast(device, detail::address(dtype)));
  }
  AutocastGuard(const AutocastGuard&) = delete;
  AutocastGuard& operator=(const AutocastGuard&) = delete;
  // It cannot fail: the constructor has loaded the backend.
  ~AutocastGuard() { tx_set_autocast(device_, detail::address(previous_)); }

 private:
  Device device_;
  std::optional<DType> previous_;
};

/// The state of the default random number generator for `device`, as a tensor of bytes.
inline Tensor get_rng_state(Device device = Device::cpu()) {
  detail::check_abi();
  return Tensor::adopt(detail::output_of<tx_tensor*>(tx_get_rng_state, device));
}

/// Restores that generator to a state from `get_rng_state`.
inline void set_rng_state(const Tensor& state, Device device = Device::cpu()) {
  check(tx_set_rng_state(detail::handle_of(state), device));
}

/// What `register_hook` gives. Destroying it leaves the hook in place.
class Hook {
 public:
  /// Takes over a C handle.
  explicit Hook(tx_hook* handle) noexcept : handle_(handle) {}

  /// Removes the hook. A second call does nothing.
  void remove() const { check(tx_hook_remove(handle_.get())); }

 private:
  detail::Owned<tx_hook, tx_hook_release> handle_;
};

/// Runs `hook(const Tensor& grad)` whenever a backward pass has computed the gradient of `tensor`,
/// on any thread. It must not write to `grad`, but may return a tensor to use in its place.
template <class HookFn>
Hook register_hook(const Tensor& tensor, HookFn hook) {
  const tx_hook_fn run = [](void* context, const tx_tensor* grad,
                            tx_tensor** replacement) noexcept {
    return detail::as_callback([&] {
      HookFn& function = *static_cast<HookFn*>(context);
      if constexpr (std::is_void_v<std::invoke_result_t<HookFn&, const Tensor&>>) {
        static_cast<void>(replacement);
        function(Tensor::retain(grad));
      } else {
        *replacement = Tensor(function(Tensor::retain(grad))).release();
      }
    });
  };
  tx_tensor* const handle = detail::handle_of(tensor);
  return Hook(detail::output_of<tx_hook*>(tx_register_hook, handle, run, detail::destroy<HookFn>,
                                          new HookFn(std::move(hook))));
}

/// Returns `function(Span<Tensor> inputs)`, which is a `Tensor` or a vector of at most 1,024,
/// without keeping its intermediate results. The backward pass runs `function` again to get them;
/// see `tx_checkpoint`. So what it captures by reference must live as long as the graph.
template <class Function>
auto checkpoint(TensorList inputs, Function function, bool preserve_rng_state = true) {
  constexpr bool gives_one =
      std::is_base_of_v<Tensor, std::decay_t<std::invoke_result_t<Function&, Span<Tensor>>>>;
  const tx_forward_fn run = [](void* context, tx_tensor* const* given, size_t given_count,
                               tx_tensor** outputs, size_t room) noexcept {
    return detail::as_callback([&] {
      std::vector<Tensor> results = detail::as_list(
          (*static_cast<Function*>(context))(Span<Tensor>(detail::retained(given, given_count))));
      if (results.size() > room) {
        throw Error(TX_ERR_INVALID_ARGUMENT,
                    "checkpoint: the function gave more than 1,024 tensors");
      }
      for (const Tensor& result : results) detail::handle_of(result);
      for (size_t i = 0; i < results.size(); i++) outputs[i] = results[i].release();
    });
  };
  std::vector<Tensor> outputs(gives_one ? 1 : 1024);
  check(tx_checkpoint(run, detail::destroy<Function>, new Function(std::move(function)),
                      inputs.data(), inputs.size(), preserve_rng_state,
                      reinterpret_cast<tx_tensor**>(outputs.data()), outputs.size()));
  if constexpr (gives_one) {
    return Tensor(std::move(outputs.front()));
  } else {
    while (!outputs.empty() && !outputs.back().has_value()) outputs.pop_back();
    return outputs;
  }
}

}  // namespace tx
