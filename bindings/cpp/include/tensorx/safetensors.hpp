// safetensors files, read and written with no libtorch.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tensorx/tensor.hpp>
#include <vector>

namespace tx {

/// Tensors by name.
using NamedTensors = std::map<std::string, Tensor>;
/// A file's own notes.
using Metadata = std::map<std::string, std::string>;

namespace detail {

/// `NamedTensors` as the two arrays that C takes. It borrows.
struct NamedHandles {
  explicit NamedHandles(const NamedTensors& tensors) {
    for (const auto& [name, tensor] : tensors) {
      names.push_back(c_string(name));
      handles.push_back(handle_of(tensor));
    }
  }

  std::vector<const char*> names;
  std::vector<tx_tensor*> handles;
};

}  // namespace detail

/// An open safetensors file or sharded model. Its tensors outlive it. The file is mapped, so no
/// other program may truncate it while they live.
class Safetensors {
 public:
  /// Opens a file, the `.json` index of a sharded model, or a model's folder.
  explicit Safetensors(const std::string& path) {
    detail::check_abi();
    handle_.reset(detail::output_of<tx_safetensors*>(tx_safetensors_open, detail::c_string(path)));
  }

  /// The C handle, borrowed; null once moved from.
  tx_safetensors* get() const noexcept { return handle_.get(); }

  /// The tensors' names, sorted.
  std::vector<std::string> names() const {
    const std::vector<const char*> found = strings(tx_safetensors_names);
    return std::vector<std::string>(found.begin(), found.end());
  }

  /// A read-only tensor on the file's own memory.
  Tensor get(const std::string& name) const {
    return Tensor::adopt(
        detail::output_of<tx_tensor*>(tx_safetensors_get, get(), detail::c_string(name)));
  }

  /// A writable copy on `device`.
  Tensor copy(const std::string& name, Device device = Device::cpu()) const {
    return Tensor::adopt(
        detail::output_of<tx_tensor*>(tx_safetensors_copy, get(), detail::c_string(name), device));
  }

  Metadata metadata() const {
    Metadata all;
    for (const char* key : strings(tx_safetensors_metadata_keys)) {
      all.emplace(key, detail::text_of(tx_safetensors_metadata, get(), key));
    }
    return all;
  }

 private:
  template <class Function>
  std::vector<const char*> strings(Function function) const {
    return detail::list_of<std::vector<const char*>>(
        256, [&](auto... buffer) { return function(get(), buffer...); });
  }

  detail::Owned<tx_safetensors, tx_safetensors_release> handle_;
};

/// Every tensor at `path`: mapped and read-only, or writable copies if a `device` is given.
inline NamedTensors load_safetensors(const std::string& path,
                                     std::optional<Device> device = std::nullopt) {
  const Safetensors file(path);
  NamedTensors tensors;
  for (const std::string& name : file.names()) {
    tensors.emplace(name, device ? file.copy(name, *device) : file.get(name));
  }
  return tensors;
}

/// Saves tensors of any layout and device; a failure leaves the old file whole. With
/// `max_shard_bytes`, `path` names the index of a sharded model, whose shards go beside it.
inline void save_safetensors(const std::string& path, const NamedTensors& tensors,
                             const Metadata& metadata = {},
                             std::optional<uint64_t> max_shard_bytes = std::nullopt) {
  detail::check_abi();
  const detail::NamedHandles named(tensors);
  std::vector<const char*> keys, values;
  for (const auto& [key, value] : metadata) {
    keys.push_back(detail::c_string(key));
    values.push_back(detail::c_string(value));
  }
  const auto save = [&](auto function, auto... limit) {
    return function(detail::c_string(path), named.names.data(), named.handles.data(),
                    tensors.size(), keys.data(), values.data(), keys.size(), limit...);
  };
  check(max_shard_bytes ? save(tx_save_safetensors_sharded, *max_shard_bytes)
                        : save(tx_save_safetensors));
}

}  // namespace tx
