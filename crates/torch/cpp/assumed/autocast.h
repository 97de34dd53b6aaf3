// Autocast that the core has asked for on this thread. It holds for our calls only, and PyTorch's
// own does not reach them.
#pragma once

#include <c10/core/DeviceType.h>
#include <c10/core/ScalarType.h>

#include <array>

#include "thread_state.h"

// Declared here because <ATen/autocast_mode.h> includes every operator.
namespace at::autocast {
C10_IMPORT void set_autocast_enabled(c10::DeviceType device_type, bool enabled);
C10_IMPORT c10::ScalarType get_autocast_dtype(c10::DeviceType device_type);
C10_IMPORT void set_autocast_dtype(c10::DeviceType device_type, c10::ScalarType dtype);
C10_IMPORT bool is_autocast_cache_enabled();
C10_IMPORT void set_autocast_cache_enabled(bool enabled);
}  // namespace at::autocast

namespace tensorx {

// Turns autocast on for one call. It does not turn it off again: that is part of the thread's
// dispatch keys, so it must be used inside a NoModes, which restores them.
class Autocasting {
 public:
  explicit Autocasting(const AutocastTypes& types)
      : had_cache_(at::autocast::is_autocast_cache_enabled()) {
    // A cached cast of a weight would outlive the call, and miss the weight's next change.
    at::autocast::set_autocast_cache_enabled(false);
    for (size_t i = 0; i < kDevices.size(); ++i) {
      before_[i] = at::autocast::get_autocast_dtype(kDevices[i]);
      if (types[i] == 0) continue;
      at::autocast::set_autocast_dtype(kDevices[i], static_cast<c10::ScalarType>(types[i]));
      at::autocast::set_autocast_enabled(kDevices[i], true);
    }
  }
  Autocasting(const Autocasting&) = delete;
  Autocasting& operator=(const Autocasting&) = delete;
  ~Autocasting() {
    at::autocast::set_autocast_cache_enabled(had_cache_);
    for (size_t i = 0; i < kDevices.size(); ++i) {
      at::autocast::set_autocast_dtype(kDevices[i], before_[i]);
    }
  }

 private:
  static constexpr std::array kDevices{c10::DeviceType::CPU, c10::DeviceType::CUDA};

  std::array<c10::ScalarType, 2> before_{};
  bool had_cache_;
};

}  // namespace tensorx
