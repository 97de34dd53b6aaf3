// This folder is the one home of what the backend assumes of libtorch beyond its documented
// interface: private headers, protected fields, raw dispatch keys, the wording of errors, and the
// differences between versions. Each header states assumptions, and the source of the same name
// tries them on the libtorch that is loaded (see conformance.h).
#pragma once

#include <torch/csrc/api/include/torch/version.h>

#include <string>

#include "failure.h"

// Whether the headers are those of PyTorch 2.`minor` or later.
#define TENSORX_SINCE(minor) (TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= (minor))

namespace tensorx {

// The refusal of what only PyTorch 2.`minor` and later can do.
inline Failure lacks(const std::string& what, int minor) {
  return {Fault::Unsupported, what + " needs PyTorch 2." + std::to_string(minor) +
                                  " or later, and this is " + std::to_string(TORCH_VERSION_MAJOR) +
                                  "." + std::to_string(TORCH_VERSION_MINOR)};
}

}  // namespace tensorx
