// libtorch's max pool is vectorised only for images whose channels come last. It is several times
// faster there, even with a copy each way, and picks the same elements.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include <vector>

#include "assumed/fields.h"

namespace tensorx {

// Whether there are enough channels to fill a vector register, and enough elements to repay the
// extra calls.
inline bool pools_faster_by_channel(const at::Tensor& input) {
  return input.dim() == 4 && input.scalar_type() == c10::kFloat && input.sizes()[1] >= 16 &&
         input.numel() >= 1 << 14 && is_row_major(input);
}

// Calls `pool` with `arguments`, of which the first is such an input. The result is row-major.
at::Tensor pool_by_channel(const c10::OperatorHandle& pool, std::vector<c10::IValue> arguments);

}  // namespace tensorx
