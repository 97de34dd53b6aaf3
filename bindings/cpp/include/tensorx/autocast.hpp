// Operators in half precision.
#pragma once

#include <optional>
#include <tensorx/tensor.hpp>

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

}  // namespace tx
