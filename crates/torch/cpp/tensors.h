// Tensors, dtypes and devices as the core describes them.
#pragma once

#include <ATen/core/Tensor.h>

#include "assumed/fields.h"
#include "assumed/keys.h"
#include "generated/interface.h"

namespace tensorx {

c10::ScalarType scalar_type_of(uint64_t code, uint64_t bits);
c10::Device device_of(int64_t type, int64_t index);
Value value_of(c10::ScalarType type);
Value value_of(c10::Device device);

// Checks `tensor` and fixes its layout for good. `native` is borrowed until the caller releases
// the tensor's reference to the core.
Description describe(const at::Tensor& tensor);

void emit_tensor(at::Tensor tensor, const Sink& sink);

}  // namespace tensorx
