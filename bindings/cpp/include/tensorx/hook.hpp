// Hooks on gradients.
#pragma once

#include <tensorx/tensor.hpp>
#include <type_traits>
#include <utility>

namespace tx {

/// What `register_hook` and `register_memory_hook` give. Destroying it leaves the hook in place.
class Hook {
 public:
  /// The C handle, borrowed; null once moved from.
  tx_hook* get() const noexcept { return handle_.get(); }

  /// Removes the hook. A second call does nothing.
  void remove() const { check(tx_hook_remove(get())); }

 private:
  template <class HookFn>
  friend Hook register_hook(const Tensor& tensor, HookFn hook);
  template <class HookFn>
  friend Hook register_memory_hook(HookFn hook);

  explicit Hook(tx_hook* handle) noexcept : handle_(handle) {}

  detail::Owned<tx_hook, tx_hook_release> handle_;
};

/// Runs `hook(const Tensor& grad)` whenever a backward pass has computed the gradient of `tensor`,
/// on any thread. It must not write to `grad`, but may return a tensor to use in its place. The
/// library owns `hook` from now on.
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

}  // namespace tx
