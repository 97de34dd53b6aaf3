// Makes `tx::Tensor` a parameter and result type for pybind11, with no copy. Needs Python 3.10.
//
// A parameter takes any object with `__dlpack__`. A result is an object that any `from_dlpack`
// takes; see `tx::python::TorchTensor` and `NumpyArray` for a framework's own type. A
// `tx::python::AutogradTensor` is PyTorch's tensor itself, with its graph.
#pragma once

#include <pybind11/pybind11.h>

#include <exception>
#include <tensorx/python/autograd.hpp>
#include <tensorx/tensorx.hpp>
#include <type_traits>

namespace tx::python {

/// Makes a `tx::Error` the Python exception that suits its status, and not always `RuntimeError`.
inline void translate_errors(const pybind11::module_&) {
  pybind11::register_local_exception_translator(
      // NOLINTNEXTLINE(performance-unnecessary-value-param): pybind11's signature.
      [](std::exception_ptr thrown) { detail::translate(thrown); });
}

}  // namespace tx::python

template <class T>
struct pybind11::detail::type_caster<T, std::enable_if_t<tx::python::detail::is_cast<T>>> {
  PYBIND11_TYPE_CASTER(T, const_name(tx::python::detail::TypeName<T>::text));

  bool load(handle source, bool) {
    namespace ours = tx::python::detail;
    if (!ours::is_producer(source.ptr())) return false;
    if (ours::for_python([&] { value = ours::argument_from<T>(source.ptr()); })) return true;
    throw error_already_set();
  }

  static handle cast(const T& tensor, return_value_policy, handle) {
    namespace ours = tx::python::detail;
    ours::Object object;
    if (ours::for_python([&] { object = ours::to_object(tensor); })) return object.release();
    throw error_already_set();
  }
};
