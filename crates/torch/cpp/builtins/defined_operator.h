// The dispatcher's kernels for an operator that a user has defined.
#pragma once

#include <string>

#include "operator.h"

namespace tensorx {

// Allocates the results and runs the user's kernel; or, if `traces`, only describes the results.
c10::KernelFunction computing_kernel(const Kernel& kernel, bool traces);

// Records a node whose backward pass calls the operator `backward`, or fails if that is empty.
c10::KernelFunction recording_kernel(const std::string& backward);

}  // namespace tensorx
