// Tensors by name from a file of any of the usual kinds, read with no libtorch.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <tensorx/safetensors.hpp>
#include <vector>

namespace tx {

namespace detail {

/// The tensors of a new `handle`, which this releases, or copies of them on `device`.
inline NamedTensors named_tensors(tx_weights* handle, std::optional<Device> device = std::nullopt) {
  const Owned<tx_weights, tx_weights_release> weights(handle);
  NamedTensors tensors;
  for (const char* name : list_of<std::vector<const char*>>(
           256, [&](auto... buffer) { return tx_weights_names(handle, buffer...); })) {
    tx_tensor* tensor = device ? output_of<tx_tensor*>(tx_weights_copy, handle, name, *device)
                               : output_of<tx_tensor*>(tx_weights_get, handle, name);
    tensors.emplace(name, Tensor::adopt(tensor));
  }
  return tensors;
}

/// Calls `load(handle, names, tensors, count)`.
template <class Load, class Handle>
void load_named(Load load, Handle* handle, const NamedTensors& state) {
  const NamedHandles named(state);
  check(load(handle, named.names.data(), named.handles.data(), state.size()));
}

}  // namespace detail

/// Every tensor of a safetensors, `torch.save`, `.npy` or `.npz` file. A pickle never runs code.
///
/// A nested checkpoint gives its tensors, with their keys and positions joined by dots. A file that
/// is one tensor gives it the empty name. They are read-only and mapped as for `Safetensors`, or
/// writable copies if a `device` is given.
inline NamedTensors load_weights(const std::string& path,
                                 std::optional<Device> device = std::nullopt) {
  detail::check_abi();
  return detail::named_tensors(
      detail::output_of<tx_weights*>(tx_weights_open, detail::c_string(path)), device);
}

/// As `load_weights`, from a file's contents.
inline NamedTensors weights_from_bytes(std::string_view bytes,
                                       std::optional<Device> device = std::nullopt) {
  detail::check_abi();
  return detail::named_tensors(
      detail::output_of<tx_weights*>(tx_weights_from_bytes, bytes.data(), bytes.size()), device);
}

}  // namespace tx
