// Trains an exported potential on forces, which are the gradient of its energy.
// usage: train MODEL.pt2 TRAINED.pt2 [SAMPLE.safetensors]
#include <iostream>
#include <tensorx/tensorx.hpp>

// Stands for the simulation that knows the right answer: a Gaussian well between any two atoms.
tx::Tensor true_forces(const tx::Tensor& positions) {
  const tx::Tensor apart = positions.unsqueeze(1) - positions.unsqueeze(0);
  return (apart * -((apart * apart).sum_dim(2, true) / -2).exp()).sum_dim(1);
}

tx::Tensor forces(const tx::Program& potential, const tx::Tensor& atoms) {
  const tx::Tensor positions = atoms.set_requires_grad();
  const tx::Tensor energy = potential(positions);
  return -tx::gradients({energy}, {positions}, {}, true, /*create_graph=*/true)[0];
}

int main(int argc, char** argv) try {
  if (argc < 3) throw std::runtime_error("usage: train MODEL.pt2 TRAINED.pt2 [SAMPLE]");
  tx::manual_seed(0);
  tx::Program potential(argv[1]);
  potential.set_requires_grad(true);
  const tx::NamedTensors parameters = potential.parameters();
  tx::NamedTensors m, v;
  for (const auto& [name, value] : parameters) {
    m.emplace(name, value.zeros_like());
    v.emplace(name, value.zeros_like());
  }

  for (int step = 1; step <= 400; step++) {
    const tx::Tensor atoms = tx::randn({6 + step % 7, 3});
    const tx::Tensor error = forces(potential, atoms) - true_forces(atoms);
    const tx::Tensor loss = (error * error).mean();
    loss.backward();
    for (const auto& [name, value] : parameters) {
      value.adam_step(value.grad().value(), m.at(name), v.at(name), 0.005, 0.9, 0.999, 1e-8, 0,
                      step);
      value.zero_grad();
    }
    if (step == 1 || step % 100 == 0)
      std::cout << "step " << step << " loss " << loss.item() << '\n';
  }
  potential.save(argv[2]);

  if (argc > 3) {
    const tx::Tensor atoms = tx::randn({20, 3});
    tx::save_safetensors(
        argv[3],
        {{"positions", atoms}, {"energy", potential(atoms)}, {"forces", forces(potential, atoms)}});
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
