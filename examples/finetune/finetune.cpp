// Fine-tunes the DistilBERT that export.py put in FOLDER, and writes OUT/trained.pt2. If it is
// killed and run again, it goes on from OUT/checkpoint.safetensors and ends with the same bits.
// usage: finetune FOLDER OUT [STEPS [LAYERS]], where the top LAYERS of the six are trained.
#include <filesystem>
#include <iostream>
#include <tensorx/tensorx.hpp>

constexpr int64_t kBatch = 8, kSaveEvery = 8;

bool has(const std::string& name, const std::string& part) { return name.find(part) != name.npos; }

// One file holds it all, so that a kill cannot leave its parts at different steps.
void save(const std::string& path, int64_t done, const tx::NamedTensors& weights,
          const tx::Optimizer& optimizer) {
  tx::NamedTensors all = optimizer.state_dict();
  all.insert(weights.begin(), weights.end());
  all.emplace("rng", tx::get_rng_state());
  all.emplace("done", tx::full({}, done, tx::int64));
  tx::save_safetensors(path, all);
}

int64_t resume(const std::string& path, const tx::NamedTensors& weights, tx::Optimizer& optimizer) {
  tx::NamedTensors all = tx::load_safetensors(path);
  const auto take = [&](const std::string& name) {
    if (all.count(name) == 0) throw std::runtime_error(path + " lacks " + name);
    return std::move(all.extract(name).mapped());
  };
  const tx::NoGradGuard no_grad;
  for (const auto& [name, weight] : weights) weight.copy_(take(name));
  tx::set_rng_state(take("rng"));
  const auto done = take("done").item<int64_t>();
  optimizer.load_state_dict(all);
  return done;
}

int main(int argc, char** argv) try {
  if (argc < 3) throw std::runtime_error("usage: finetune FOLDER OUT [STEPS [LAYERS]]");
  const std::string folder = argv[1], out = argv[2], checkpoint = out + "/checkpoint.safetensors";
  const int64_t steps = argc > 3 ? std::stoll(argv[3]) : 40;
  const int layers = argc > 4 ? std::stoi(argv[4]) : 6;
  std::filesystem::create_directories(out);

  const tx::Program model(folder + "/model.pt2");
  const tx::NamedTensors reviews = tx::load_safetensors(folder + "/reviews.safetensors");
  tx::NamedTensors body, head, weights;
  for (const auto& [name, weight] : model.parameters()) {
    if (has(name, "classifier")) head.emplace(name, weight);
    for (int layer = 6 - layers; layer < 6; layer++) {
      if (has(name, ".layer." + std::to_string(layer) + ".")) body.emplace(name, weight);
    }
  }
  weights.insert(body.begin(), body.end());
  weights.insert(head.begin(), head.end());
  for (const auto& entry : weights) entry.second.requires_grad_(true);
  tx::AdamW optimizer(body, {{"weight_decay", 0.01}});
  optimizer.add_group(head, {{"weight_decay", 0}});

  tx::manual_seed(1);
  int64_t done = std::filesystem::exists(checkpoint) ? resume(checkpoint, weights, optimizer) : 0;
  while (done < steps) {
    const double left = 1 - static_cast<double>(done) / static_cast<double>(steps);
    optimizer.set_options(0, {{"lr", 2e-4 * left}});
    optimizer.set_options(1, {{"lr", 1e-3 * left}});
    const tx::Tensor rows = tx::randperm(reviews.at("labels").size(0)).narrow(0, 0, kBatch);
    const auto batch = [&](const char* name) { return reviews.at(name).index_select(0, rows); };
    const tx::Tensor logits = model.forward({batch("ids"), batch("mask")}).at(0);
    const tx::Tensor loss = logits.cross_entropy_loss(batch("labels"));
    optimizer.zero_grad();
    loss.backward();
    tx::clip_grad_norm_(weights, 1);
    optimizer.step();
    if (++done % kSaveEvery == 0 || done == steps) save(checkpoint, done, weights, optimizer);
    std::cout << "step " << done << " of " << steps << " loss " << loss.item<double>() << std::endl;
  }
  model.save(out + "/trained.pt2");
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
