// The backend's own exceptions.
#pragma once

#include <atomic>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "generated/interface.h"

namespace c10 {
class Error;
}

namespace tensorx {

// A refusal whose kind is known where it is thrown.
struct Failure : std::runtime_error {
  Failure(Fault fault, const std::string& message) : std::runtime_error(message), fault(fault) {}
  Fault fault;
};

// Carries a callback's error through the autograd engine, from whichever thread it ran on.
class Raised : public std::exception {
 public:
  // The message is for a caller that is not a core, such as Python's PyTorch.
  Raised(void* error, Release release, const std::string& message = "a custom function failed")
      : slot_(std::make_shared<Slot>(error, release)), message_(message) {}
  void* take() const { return slot_->error.exchange(nullptr); }
  const char* what() const noexcept override { return message_.what(); }

 private:
  struct Slot {
    Slot(void* error, Release release) : error(error), release(release) {}
    ~Slot() {
      if (void* unseen = error.load()) release(unseen);
    }
    std::atomic<void*> error;
    Release release;
  };
  std::shared_ptr<Slot> slot_;
  std::runtime_error message_;
};

// The strings among a call's arguments. A message may quote them, and they must not decide its
// fault.
using Echoes = std::vector<std::string_view>;

Failure failure_of(const c10::Error& error, const Echoes& echoes);

// Whether libtorch stopped because it could not change a tensor's shape, strides or storage.
bool hit_fixed_layout(const c10::Error& error, const Echoes& echoes);

Failure layout_failure();

}  // namespace tensorx
