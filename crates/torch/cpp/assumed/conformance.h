// The conformance check: small trials of what the backend assumes, on the libtorch that is loaded.
// A trial takes a few milliseconds at most, and changes nothing in the process.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>

#include <functional>
#include <string>
#include <vector>

namespace tensorx {

// Registers a trial when the library loads. It throws if `claim` is false. It runs with recording
// on and with none of PyTorch's modes.
struct Assumption {
  Assumption(std::string claim, std::function<void()> trial);
};

namespace trial {

// Throws `otherwise` unless `holds`.
void require(bool holds, const std::string& otherwise);

// The message of the c10::Error that `action` must throw.
std::string refusal_of(const std::function<void()>& action);

// The first result of ATen's `name.overload`. Parameters past `arguments` take their defaults.
c10::IValue run(const char* name, const char* overload, std::vector<c10::IValue> arguments);

at::Tensor ones(at::IntArrayRef shape, c10::ScalarType type = c10::kFloat);

}  // namespace trial
}  // namespace tensorx
