// Models from PyTorch.
#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>
#include <tensorx/nested.hpp>
#include <tensorx/weights.hpp>
#include <vector>

namespace tx {

/// A model from `torch.export.save`, `torch.jit.save` or AOTInductor, which runs with no Python. A
/// model file is a program, and a compiled package holds native code, so load only what you trust.
class Program {
 public:
  /// Loads it onto `device`. `model` picks one of several in a `.pt2` file, or a method of a
  /// TorchScript module.
  explicit Program(const std::string& path, const std::string& model = "",
                   Device device = Device::cpu()) {
    detail::check_abi();
    handle_.reset(detail::output_of<tx_program*>(tx_program_load, detail::c_string(path),
                                                 name_or_null(model), device));
  }

  Program(const std::string& path, Device device) : Program(path, "", device) {}

  /// Loads it from a file's contents, which are not needed afterwards.
  static Program from_bytes(std::string_view bytes, const std::string& model = "",
                            Device device = Device::cpu()) {
    detail::check_abi();
    return Program(detail::output_of<tx_program*>(tx_program_from_bytes, bytes.data(), bytes.size(),
                                                  name_or_null(model), device));
  }

  /// The C handle, borrowed; null once moved from.
  tx_program* get() const noexcept { return handle_.get(); }

  /// What it was loaded from: one of the `TX_PROGRAM_` values.
  int32_t kind() const { return detail::output_of<int32_t>(tx_program_kind, get()); }

  size_t input_count() const { return detail::output_of<size_t>(tx_program_input_count, get()); }
  size_t output_count() const { return detail::output_of<size_t>(tx_program_output_count, get()); }

  /// A dict for each input, as `tx_program_inputs` gives it: `inputs()[0]["shape"]`.
  NestedResult inputs() const { return NestedResult::of(tx_program_inputs, get()); }
  /// A dict for each output.
  NestedResult outputs() const { return NestedResult::of(tx_program_outputs, get()); }

  /// The outputs for `inputs`, both in the order of the exported function's, flattened. Autograd
  /// does not record it.
  std::vector<Tensor> run(TensorList inputs) const {
    return detail::tensors_of(output_count(), tx_program_run, get(), inputs.data(), inputs.size());
  }

  /// As `run`, but autograd records it.
  std::vector<Tensor> forward(TensorList inputs) const {
    return detail::tensors_of(output_count(), tx_program_forward, get(), inputs.data(),
                              inputs.size());
  }

  /// Calls it as Python would: `model(x, tuple_of(a, b), keyword("mask", mask))`. Autograd records
  /// it.
  template <class... Args>
  NestedResult operator()(const Args&... args) const {
    // The arguments own the items of their lists, so they must live through the call.
    return call_with(Argument(args)...);
  }

  /// The model's own parameters, by PyTorch's names. A tied one comes once.
  NamedTensors parameters() const { return named(tx_program_parameters); }
  /// The model's own buffers.
  NamedTensors buffers() const { return named(tx_program_buffers); }
  /// The parameters and persistent buffers, on the model's own memory but outside any graph.
  NamedTensors state_dict() const { return named(tx_program_state_dict); }

  /// Sets, in place, whether the parameters require gradients. At first they do not.
  void set_requires_grad(bool flag) { check(tx_program_set_requires_grad(get(), flag)); }

  /// Copies new values into every tensor of `state_dict()`. If they do not fit, nothing changes.
  void load_state_dict(const NamedTensors& state) {
    detail::load_named(tx_program_load_state_dict, get(), state);
  }

  /// Saves the model with its present weights. If saving fails or the process is killed, any old
  /// file is left intact.
  void save(const std::string& path) const {
    check(tx_program_save(get(), detail::c_string(path)));
  }

  /// The names of a TorchScript module's methods. The other kinds have only "forward".
  std::vector<std::string> method_names() const {
    return NestedResult::of(tx_program_method_names, get()).to<std::vector<std::string>>();
  }

  /// A program that runs another method of the same module, on the same weights.
  Program method(const std::string& name) const {
    return Program(
        detail::output_of<tx_program*>(tx_program_method, get(), detail::c_string(name)));
  }

  /// Puts a TorchScript module in training or evaluation mode. The other kinds throw, since their
  /// mode was fixed at export.
  void set_training(bool flag) { check(tx_program_set_training(get(), flag)); }

 private:
  explicit Program(tx_program* handle) noexcept : handle_(handle) {}

  static const char* name_or_null(const std::string& name) {
    return name.empty() ? nullptr : detail::c_string(name);
  }

  template <class Function>
  NamedTensors named(Function function) const {
    return detail::named_tensors(detail::output_of<tx_weights*>(function, get()));
  }

  template <class... Args>
  NestedResult call_with(const Args&... args) const {
    const std::array<tx_value, sizeof...(Args)> values{args.get()...};
    return NestedResult::of(tx_program_call, get(), values.data(), values.size());
  }

  detail::Owned<tx_program, tx_program_release> handle_;
};

}  // namespace tx
