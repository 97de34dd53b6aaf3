// Restores the caller's thread settings while a callback runs, and ours again afterwards.
#pragma once

#include <utility>

#include "assumed/modes.h"
#include "team.h"
#include "thread_state.h"

namespace tensorx {

class CallbackScope {
 public:
  CallbackScope()
      : warnings_(std::exchange(this_thread.warnings, nullptr)),
        modes_(std::exchange(this_thread.modes_aside, nullptr)) {
    if (modes_ != nullptr) modes_->put_back();
  }
  CallbackScope(const CallbackScope&) = delete;
  CallbackScope& operator=(const CallbackScope&) = delete;
  ~CallbackScope() {
    if (modes_ != nullptr) modes_->set_aside();
    this_thread.modes_aside = modes_;
    this_thread.warnings = warnings_;
  }

 private:
  Warnings* warnings_;
  NoModes* modes_;
  SavedTensorHooks hooks_{true};
  HostsTeam team_;
};

}  // namespace tensorx
