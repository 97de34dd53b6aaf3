// Tensors from Python objects. Nothing here is public; all of it needs the GIL.
#pragma once

#include <string>
#include <tensorx/python/capsule.hpp>

namespace tx::python::detail {

/// Whether the object offers a tensor. One that does may still refuse to export it.
inline bool is_producer(PyObject* object) noexcept {
  return PyCapsule_CheckExact(object) ||
         (PyType_Check(object) == 0 && PyObject_HasAttrString(object, "__dlpack__") != 0);
}

inline bool is_pytorchs(PyObject* object) {
  return PyObject_HasAttrString(object, "_is_zerotensor") != 0;
}

/// DLPack has no field for PyTorch's lazy states, and PyTorch exports two of them all the same.
inline void refuse_lazy(PyObject* object) {
  const auto refuse = [&](const char* question, const char* state, const char* remedy) {
    if (is_true(owned(PyObject_CallMethod(object, question, nullptr)).get())) {
      throw Error(TX_ERR_EXCHANGE, std::string("from_dlpack: the tensor is lazily ") + state +
                                       ", so its memory does not hold its values; pass tensor." +
                                       remedy + "()");
    }
  };
  refuse("is_neg", "negated", "resolve_neg");
  refuse("_is_zerotensor", "zeroed", "clone");
}

/// The arguments that make the producer order its work before the legacy default stream. They are
/// explicit because PyTorch's default is not to wait.
inline Object stream_keywords(PyObject* object) {
  if (PyObject_HasAttrString(object, "__dlpack_device__") != 0) {
    const Object answer = owned(PyObject_CallMethod(object, "__dlpack_device__", nullptr));
    const long type = PyLong_AsLong(owned(PySequence_GetItem(answer.get(), 0)).get());
    if (type == -1 && PyErr_Occurred() != nullptr) throw Raised{};
    if (type == Device::cuda().device_type || type == Device::cuda_managed().device_type) {
      return owned(Py_BuildValue("{si}", "stream", 1));
    }
  }
  return owned(PyDict_New());
}

/// A tensor on the memory of a capsule, or of an object with `__dlpack__`.
inline Tensor from_object(PyObject* object) {
  if (PyCapsule_CheckExact(object)) return from_capsule(object);
  const bool pytorchs = is_pytorchs(object);
  if (pytorchs) refuse_lazy(object);
  const Object method = owned(PyObject_GetAttrString(object, "__dlpack__"));
  const Object none = owned(PyTuple_New(0)), old_keywords = stream_keywords(object);
  const Object keywords = owned(Py_BuildValue("{s(ii)}", "max_version", 1, 4));
  if (PyDict_Update(keywords.get(), old_keywords.get()) < 0) throw Raised{};
  PyObject* capsule = PyObject_Call(method.get(), none.get(), keywords.get());
  if (capsule == nullptr && PyErr_ExceptionMatches(PyExc_TypeError) != 0) {
    // A producer from before DLPack 1.0 knows no `max_version`.
    PyErr_Clear();
    capsule = PyObject_Call(method.get(), none.get(), old_keywords.get());
  }
  // PyTorch before 2.9 sends the old struct, and all its tensors may be written.
  return from_capsule(owned(capsule).get(), pytorchs);
}

}  // namespace tx::python::detail
