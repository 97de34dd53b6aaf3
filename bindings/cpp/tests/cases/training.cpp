#include "expect.hpp"

CASE(host_an_optimizer_resumes_and_passes_on_what_its_closure_throws) {
  const tx::Tensor x = floats({4}).set_requires_grad();
  tx::SGD first({x}, {{"lr", 0.25}, {"momentum", 0.5}}), second(tx::NamedTensors{{"x", x}});
  const auto loss = [&] {
    first.zero_grad();
    const tx::Tensor value = (x * x).sum();
    value.backward();
    return value;
  };
  EXPECT(first.step(loss) == 16 && holds(x, {2}));
  second.load_state_dict(first.state_dict());
  EXPECT(second.option(0, "lr") == 0.25 && second.step(loss) == 4 && holds(x, {0}));
  EXPECT_ERROR(TX_ERR_IO, "mine",
               second.step([]() -> double { throw tx::Error(TX_ERR_IO, "mine"); }));
  EXPECT_ERROR(TX_ERR_INVALID_ARGUMENT, "from SGD",
               tx::Adam({x}).load_state_dict(first.state_dict()));
}

CASE(host_a_scaled_step_under_autocast_with_a_hook_and_a_checkpoint) {
  const tx::Tensor w = tx::ones({1, 1}).set_requires_grad();
  tx::SGD optimizer({w}, {{"lr", 1}});
  tx::GradScaler scaler(8);
  const tx::Hook hook = tx::register_hook(w, [](const tx::Tensor& grad) { return grad * 2; });
  const tx::Tensor y = [&] {
    const tx::AutocastGuard half(tx::Device::cpu(), tx::bfloat16);
    return tx::checkpoint({tx::full({1, 1}, 3.0)},
                          [w](tx::Span<tx::Tensor> x) { return x[0].matmul(w); });
  }();
  EXPECT(y.dtype() == tx::bfloat16 && !tx::autocast_dtype(tx::Device::cpu()));
  scaler.scale(y).backward();
  hook.remove();
  EXPECT(tx_hook_remove(hook.get()) == TX_OK);
  scaler.unscale(optimizer);
  EXPECT(tx::clip_grad_norm_({w}, 100).item<double>() == 6);
  tx::clip_grad_value_({w}, 5);
  scaler.step(optimizer);
  scaler.update();
  EXPECT(holds(w, {-4}) && scaler.get_scale() == 8);
}
