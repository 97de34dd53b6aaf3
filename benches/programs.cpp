// Small exported models from C, beside TorchScript from C++, which is what FTorch and tch-rs
// call. usage: programs ARCHIVES PEERS, the two folders of program_models.py
#include <ATen/Parallel.h>
#include <ATen/ops/addmm_cpu_dispatch.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/relu_cpu_dispatch.h>
#include <ATen/ops/tanh_cpu_dispatch.h>
#include <sched.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/jit/serialization/import.h>

#include <barrier>
#include <thread>

#include "ratio.h"

namespace {

using Handle = std::unique_ptr<tx_tensor, decltype(&tx_release)>;

Handle random_rows(int64_t rows, int64_t columns) {
  const int64_t shape[] = {rows, columns};
  tx_tensor* made;
  ok(tx_randn(shape, 2, TX_FLOAT32, TX_CPU, &made));
  return {made, tx_release};
}

at::Tensor copy_of(const Handle& tensor, int64_t rows, int64_t columns) {
  void* data;
  ok(tx_data_ptr(tensor.get(), &data));
  return at::from_blob(data, {rows, columns}).clone();
}

void require_same(const Handle& ours, const at::Tensor& theirs) {
  if (copy_of(ours, theirs.size(0), theirs.size(1)).allclose(theirs, 1e-5, 1e-6)) return;
  std::fputs("the two sides give different values\n", stderr);
  std::exit(1);
}

Handle run(decltype(tx_program_run) how, const tx_program* program, const Handle& input) {
  tx_tensor *given = input.get(), *output;
  size_t count;
  ok(how(program, &given, 1, &output, 1, &count));
  return {output, tx_release};
}

void value(const std::string& name, const tx_program* program, torch::jit::Module module,
           int64_t batch) {
  const at::NoGradGuard no_grad;
  const Handle x = random_rows(batch, 16);
  const at::Tensor their_x = copy_of(x, batch, 16);
  const auto ours = [&] { return run(tx_program_run, program, x); };
  const auto peer = [&] { return module.forward({their_x}).toTensor(); };
  // TorchScript profiles its first runs, and then optimises.
  for (int i = 0; i < 10; ++i) require_same(ours(), peer());
  compare(name + ", C, batch " + std::to_string(batch), "TorchScript", ours, peer);
}

// The least time that PyTorch's bits can take: the network's five kernels with no dispatcher, on
// buffers that exist already. It does not even write the biases.
void kernels_alone(const std::string& activation, torch::jit::Module module, int64_t batch) {
  const at::NoGradGuard no_grad;
  const at::Tensor x = at::randn({batch, 16});
  std::vector<at::Tensor> weights, results;
  for (const at::Tensor& weight : module.parameters()) {
    if (weight.dim() != 2) continue;
    weights.push_back(weight.t());
    results.push_back(at::randn({batch, weight.size(0)}));
  }
  const auto activate = activation == "tanh" ? at::cpu::tanh_ : at::cpu::relu_;
  const auto kernels = [&] {
    for (size_t i = 0; i < weights.size(); ++i) {
      at::cpu::addmm_(results[i], i == 0 ? x : results[i - 1], weights[i], 0, 1);
      if (i + 1 < weights.size()) activate(results[i]);
    }
  };
  const auto peer = [&] { return module.forward({x}).toTensor(); };
  for (int i = 0; i < 10; ++i) peer();
  compare("  libtorch's kernels alone", "TorchScript", kernels, peer);
}

void gradient(const std::string& name, const tx_program* program, torch::jit::Module module) {
  const Handle x = random_rows(1, 16), seed = random_rows(1, 8);
  const at::Tensor their_x = copy_of(x, 1, 16).requires_grad_(), their_seed = copy_of(seed, 1, 8);
  ok(tx_requires_grad_(x.get(), true));
  const auto ours = [&] {
    const Handle y = run(tx_program_forward, program, x);
    tx_tensor *output = y.get(), *input = x.get(), *given = seed.get(), *slope;
    size_t count;
    ok(tx_gradients(&output, 1, &input, 1, &given, 1, false, false, &slope, 1, &count));
    return Handle(slope, tx_release);
  };
  const auto peer = [&] {
    return torch::autograd::grad({module.forward({their_x}).toTensor()}, {their_x},
                                 {their_seed})[0];
  };
  for (int i = 0; i < 10; ++i) require_same(ours(), peer());
  compare(name + ", C, with gradient", "TorchScript", ours, peer);
}

// Keeps this thread on one of the allowed cores, since a thread that wakes often shares its
// waker's.
void stay_on(const cpu_set_t& allowed, int place) {
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (!CPU_ISSET(core, &allowed) || place-- != 0) continue;
    cpu_set_t one{};
    CPU_SET(core, &one);
    sched_setaffinity(0, sizeof one, &one);
  }
}

void two_threads(const std::string& work, const tx_program* first, const tx_program* second) {
  const auto runs = [](const tx_program* program) {
    const Handle x = random_rows(1, 16);
    for (int i = 0; i < 500; ++i) run(tx_program_run, program, x);
  };
  cpu_set_t allowed;
  sched_getaffinity(0, sizeof allowed, &allowed);
  std::barrier turn(2);
  bool is_over = false;
  const std::jthread other([&] {
    stay_on(allowed, 1);
    for (turn.arrive_and_wait(); !is_over; turn.arrive_and_wait()) {
      runs(second);
      turn.arrive_and_wait();
    }
  });
  const auto side_by_side = [&] {
    turn.arrive_and_wait();
    runs(first);
    turn.arrive_and_wait();
  };
  const auto in_turn = [&] {
    runs(first);
    runs(second);
  };
  stay_on(allowed, 0);
  compare(work, "one thread", side_by_side, in_turn);
  sched_setaffinity(0, sizeof allowed, &allowed);
  is_over = true;
  turn.arrive_and_wait();
}

// Each row gets a module of its own, since TorchScript specialises one for its first inputs. Like
// ours, its weights want no gradient.
torch::jit::Module scripted(const std::string& path) {
  torch::jit::Module module = torch::jit::load(path);
  for (const at::Tensor& weight : module.parameters()) weight.requires_grad_(false);
  return module;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  at::set_num_threads(1);
  ok(tx_set_num_threads(1));
  for (const std::string activation : {"tanh", "relu"}) {
    const std::string name = activation + " network", file = "/" + activation + ".pt";
    tx_program *program, *twin;
    for (tx_program** each : {&program, &twin})
      ok(tx_program_load((argv[1] + file + "2").c_str(), nullptr, TX_CPU, each));
    value(name, program, scripted(argv[2] + file), 1);
    value(name, program, scripted(argv[2] + file), 64);
    kernels_alone(activation, scripted(argv[2] + file), 64);
    gradient(name, program, scripted(argv[2] + file));
    two_threads(name + ", C, two threads", program, program);
    // With nothing in common, this is the best that the machine's two cores allow.
    two_threads("  the same, with a program each", program, twin);
    tx_program_release(twin);
    tx_program_release(program);
  }
  for (const std::string name : {"residual", "attention", "convolution", "recurrent", "Fourier"}) {
    const std::string peer = argv[2] + ("/" + name + ".pt");
    for (const std::string& form : {name, name + ", decomposed"}) {
      tx_program* program;
      ok(tx_program_load((argv[1] + ("/" + form + ".pt2")).c_str(), nullptr, TX_CPU, &program));
      value(form, program, scripted(peer), 1);
      if (form == name) gradient(name, program, scripted(peer));
      tx_program_release(program);
    }
  }
}
