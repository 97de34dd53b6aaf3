// A library of operators that a model brings along. None has a derivative.
#include <ATen/core/Tensor.h>
#include <torch/library.h>

namespace {

at::Tensor cube(const at::Tensor& x, double by) {
  at::Tensor result = x.contiguous().clone();
  float* values = result.data_ptr<float>();
  for (int64_t i = 0; i < result.numel(); i++) values[i] *= values[i] * values[i] * by;
  return result;
}

std::tuple<at::Tensor, std::vector<at::Tensor>> columns(const at::Tensor& x, at::IntArrayRef picked,
                                                        const std::optional<at::Tensor>& shift,
                                                        std::string how) {
  std::vector<at::Tensor> pieces;
  for (int64_t column : picked) pieces.push_back(x.select(1, column).add(shift.value_or(x.sum())));
  return {how == "max" ? x.max() : x.min(), pieces};
}

void tally(const at::Tensor& total, const at::Tensor& x) { total.add_(x.sum(0)); }

}  // namespace

TORCH_LIBRARY(brought, m) {
  m.def("cube(Tensor x, float by=1.0) -> Tensor");
  m.def("columns(Tensor x, int[] picked, Tensor? shift=None, *, str how) -> (Tensor, Tensor[])");
  m.def("tally(Tensor(a!) total, Tensor x) -> ()");
}

TORCH_LIBRARY_IMPL(brought, CPU, m) {
  m.impl("cube", cube);
  m.impl("columns", columns);
  m.impl("tally", tally);
}
