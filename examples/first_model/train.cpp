// Teaches the exported model to give the sum and the difference of its first two inputs.
#include <iostream>
#include <tensorx/tensorx.hpp>

int main() try {
  tx::Program model("model.pt2");
  model.set_requires_grad(true);
  tx::AdamW optimizer(model.parameters(), {{"lr", 0.01}});
  tx::manual_seed(0);

  const tx::Tensor truth = tx::wrap(std::vector<float>{1, 1, 1, -1, 0, 0}, {3, 2});
  for (int step = 1; step <= 300; step++) {
    const tx::Tensor x = tx::randn({64, 3});
    const tx::Tensor loss = model.forward({x}).at(0).mse_loss(x.matmul(truth));
    optimizer.zero_grad();
    loss.backward();
    optimizer.step();
    if (step % 100 == 0) std::cout << "step " << step << " loss " << loss.item() << '\n';
  }
  model.save("trained.pt2");  // torch.export.load opens this
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
