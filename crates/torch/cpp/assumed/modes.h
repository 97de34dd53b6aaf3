// Sets aside the modes that a PyTorch in this process has put the thread in: autocast, inference,
// tracing, function transforms, dispatch modes and saved-tensor hooks. They would change our
// results.
#pragma once

#include <ATen/SavedTensorHooks.h>
#include <c10/core/AutogradState.h>
#include <c10/core/impl/TorchDispatchModeTLS.h>

#include <optional>
#include <utility>

#include "assumed/keys.h"

namespace tensorx {

// Saved-tensor hooks do not show here.
inline bool any_mode(const ThreadKeys& keys) { return (keys.included_ | keys.excluded_) != 0; }

class NoModes {
 public:
  NoModes() { set_aside(); }
  NoModes(const NoModes&) = delete;
  NoModes& operator=(const NoModes&) = delete;
  ~NoModes() { put_back(); }

  void set_aside() {
    keys_ = thread_keys();
    inference_ = state().get_inference_mode();
    // A dispatch mode counts as on while it is on its stack, whatever the keys say.
    if (DispatchModes::stack_len() > 0) {
      dispatch_modes_ = DispatchModes::get_state();
      DispatchModes::set_state({});
    }
    thread_keys() = {};
    state().set_inference_mode(false);
  }

  void put_back() {
    if (dispatch_modes_) DispatchModes::set_state(*std::exchange(dispatch_modes_, std::nullopt));
    thread_keys() = keys_;
    state().set_inference_mode(inference_);
  }

 private:
  using DispatchModes = c10::impl::TorchDispatchModeTLS;

  static c10::AutogradState& state() { return c10::AutogradState::get_tls_state(); }

  ThreadKeys keys_;
  bool inference_;
  std::optional<DispatchModes> dispatch_modes_;
};

// Turns the thread's saved-tensor hooks off or on, if it has any. It sets the flag which tells
// libtorch that a compiler is tracing, because libtorch then skips those hooks.
class SavedTensorHooks {
 public:
  explicit SavedTensorHooks(bool on) {
    if (!Hooks::get_tls_state().stack.empty()) was_off_ = Hooks::set_tracing(!on);
  }
  SavedTensorHooks(const SavedTensorHooks&) = delete;
  SavedTensorHooks& operator=(const SavedTensorHooks&) = delete;
  ~SavedTensorHooks() {
    if (was_off_) Hooks::set_tracing(*was_off_);
  }

 private:
  using Hooks = at::SavedTensorDefaultHooks;

  std::optional<bool> was_off_;
};

}  // namespace tensorx
