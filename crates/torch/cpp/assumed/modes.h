// Sets aside the modes that a PyTorch in this process has put the thread in: autocast, inference,
// tracing, function transforms and dispatch modes. They would change our results.
#pragma once

#include <c10/core/AutogradState.h>

#include "assumed/keys.h"

namespace tensorx {

inline bool any_mode(const ThreadKeys& keys) { return (keys.included_ | keys.excluded_) != 0; }

class NoModes {
 public:
  NoModes() : keys_(thread_keys()), inference_(state().get_inference_mode()) {
    auto& keys = thread_keys();
    keys = {};
    // A dispatch mode counts as on for as long as this key is not excluded.
    keys.set_excluded(keys.excluded().add(c10::DispatchKey::Python));
    state().set_inference_mode(false);
  }
  NoModes(const NoModes&) = delete;
  NoModes& operator=(const NoModes&) = delete;
  ~NoModes() {
    thread_keys() = keys_;
    state().set_inference_mode(inference_);
  }

 private:
  static c10::AutogradState& state() { return c10::AutogradState::get_tls_state(); }

  ThreadKeys keys_;
  bool inference_;
};

}  // namespace tensorx
