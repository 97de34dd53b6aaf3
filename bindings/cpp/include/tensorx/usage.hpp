// How much memory the tensors hold, and hooks that hear when it is time to release some.
#pragma once

#include <cstdint>
#include <tensorx/hook.hpp>
#include <utility>

namespace tx {

/// The bytes on `device` that handles and exports keep alive; see `tx_live_bytes`.
inline uint64_t live_bytes(Device device = Device::cpu()) {
  detail::check_abi();
  return detail::output_of<uint64_t>(tx_live_bytes, device);
}

/// Why a memory hook runs. Later releases may add values.
enum class Pressure : int32_t {
  mild = TX_PRESSURE_MILD,
  severe = TX_PRESSURE_SEVERE,
  exhausted = TX_PRESSURE_EXHAUSTED,
};

/// Runs `hook(Device, Pressure)` when tensors pile up, and before an out-of-memory error; see
/// `tx_register_memory_hook`. What it throws is dropped.
template <class HookFn>
Hook register_memory_hook(HookFn hook) {
  detail::check_abi();
  const tx_memory_hook_fn run = [](void* context, tx_device device, int32_t pressure) noexcept {
    try {
      (*static_cast<HookFn*>(context))(Device(device), static_cast<Pressure>(pressure));
    } catch (...) {
      return;
    }
  };
  return Hook(detail::output_of<tx_hook*>(tx_register_memory_hook, run, detail::destroy<HookFn>,
                                          new HookFn(std::move(hook))));
}

}  // namespace tx
