// PyTorch's own tensors, with their graph. All of it needs the GIL.
#pragma once

#include <string>
#include <tensorx/python/export.hpp>
#include <tensorx/python/import.hpp>
#include <type_traits>
#include <utility>

namespace tx::python {

/// As a parameter or a result of a bound function, it is a `torch.Tensor` itself, as with Python's
/// `from_torch` and `to_torch`. One backward pass runs through Python's operators and yours.
struct AutogradTensor : Tensor {
  AutogradTensor() noexcept = default;
  AutogradTensor(Tensor tensor) noexcept : Tensor(std::move(tensor)) {}
};

namespace detail {

inline Object attribute(PyObject* object, const char* name) {
  return owned(PyObject_GetAttrString(object, name));
}

inline Tensor from_torch(PyObject* object) {
  const Object torch = owned(PyImport_ImportModule("torch"));
  auto* type = reinterpret_cast<PyObject*>(Py_TYPE(object));
  if (type != attribute(torch.get(), "Tensor").get() &&
      type != attribute(attribute(torch.get(), "nn").get(), "Parameter").get()) {
    PyErr_Format(PyExc_TypeError,
                 "from_torch: expected a torch.Tensor or Parameter, and no subclass; got %R", type);
    throw Raised{};
  }
  void* address = PyLong_AsVoidPtr(attribute(object, "_cdata").get());
  if (address == nullptr && PyErr_Occurred() != nullptr) throw Raised{};
  return Tensor::adopt(tx::detail::output_of<tx_tensor*>(tx_from_torch_impl, address));
}

inline Object to_object(const AutogradTensor& tensor) {
  const Object module = owned(PyImport_ImportModule("torch._C"));
  tx_tensor* handle = nullptr;
  void* address = nullptr;
  check(tx_to_torch_impl(tx::detail::handle_of(tensor), &handle, &address));
  const Tensor holder = Tensor::adopt(handle);
  const Object capsule = owned(PyCapsule_New(address, nullptr, nullptr));
  return owned(PyObject_CallMethod(module.get(), "_wrap_tensor_impl", "O", capsule.get()));
}

/// A bound function's argument of the type `T`.
template <class T>
T argument_from(PyObject* object) {
  return std::is_same_v<T, AutogradTensor> ? from_torch(object) : from_object(object);
}

template <>
struct TypeName<AutogradTensor> : TypeName<TorchTensor> {};

template <>
inline constexpr bool is_cast<AutogradTensor> = true;

}  // namespace detail

}  // namespace tx::python
