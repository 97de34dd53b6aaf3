// One trivial C function, as a defined operator and as a native operator of PyTorch's.
#include <ATen/ops/empty.h>
#include <tensorx/tensorx.h>
#include <torch/library.h>

extern "C" void twice(const float* x, float* y, size_t count) {
  for (size_t i = 0; i < count; i++) y[i] = 2 * x[i];
}

extern "C" tx_status define_twice() {
  tx_operator_definition definition{};
  definition.size = sizeof definition;
  definition.schema = "defined::twice(Tensor x) -> Tensor";
  definition.shapes = "(n)->(n)";
  definition.dtypes = "float32";
  definition.order = TX_ORDER_ROW_MAJOR;
  definition.kernel = [](void*, const tx_value* values, size_t) -> tx_status {
    twice(static_cast<const float*>(values[0].pointer),
          static_cast<float*>(const_cast<void*>(values[1].pointer)), values[0].count);
    return TX_OK;
  };
  return tx_define_operator(&definition, nullptr, nullptr);
}

static at::Tensor native_twice(const at::Tensor& given) {
  const at::Tensor x = given.contiguous();
  at::Tensor y = at::empty(x.sizes(), x.options());
  twice(x.const_data_ptr<float>(), y.mutable_data_ptr<float>(), static_cast<size_t>(x.numel()));
  return y;
}

TORCH_LIBRARY(native, library) {
  library.def("twice(Tensor x) -> Tensor");
  library.impl("twice", c10::kCPU, native_twice);
}
