// One extension module, built with pybind11 and with nanobind.
#ifdef WITH_NANOBIND
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <tensorx/nanobind.hpp>
namespace binder = nanobind;
#define MODULE(variable) NB_MODULE(with_nanobind, variable)
#else
#include <pybind11/stl.h>

#include <tensorx/pybind11.hpp>
namespace binder = pybind11;
#define MODULE(variable) PYBIND11_MODULE(with_pybind11, variable)
#endif

MODULE(module) {
  tx::python::translate_errors(module);
  module.def("live", tx::live_tensor_count);
  module.def("same", [](tx::Tensor t) { return t; });
  module.def("as_torch", [](const tx::Tensor& t) -> tx::python::TorchTensor { return t; });
  module.def("as_numpy", [](const tx::Tensor& t) -> tx::python::NumpyArray { return t; });
  module.def("empty", [] { return tx::Tensor(); });
  module.def("set", [](const tx::Tensor& t, int i) { t.typed_view<float, 1>().at(i) = 9; });
  module.def("stack", [](const std::vector<tx::Tensor>& all) { return tx::stack(all); });
  module.def(
      "slope",
      [](const tx::Tensor& t) {
        const tx::Tensor x = t.set_requires_grad();
        (x * x).sum().backward();
        return x.grad();
      },
      binder::call_guard<binder::gil_scoped_release>());
  module.def("squared", [](const tx::python::AutogradTensor& t) -> tx::python::AutogradTensor {
    return t.mul(t);
  });
  module.def("keep", [](const tx::Tensor& t) {
    static std::vector<tx::Tensor> kept;
    kept.push_back(t);
  });
}
