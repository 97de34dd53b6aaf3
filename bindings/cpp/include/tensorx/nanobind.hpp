// Makes `tx::Tensor` a parameter and result type for nanobind, with no copy.
//
// A parameter takes any object with `__dlpack__`. A result is an object that any `from_dlpack`
// takes; see `tx::python::TorchTensor` and `NumpyArray` for a framework's own type. A
// `tx::python::AutogradTensor` is PyTorch's tensor itself, with its graph.
#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <exception>
#include <tensorx/python/autograd.hpp>
#include <tensorx/tensorx.hpp>
#include <type_traits>
#include <utility>

namespace tx::python {

/// Makes a `tx::Error` the Python exception that suits its status, and not always `RuntimeError`.
inline void translate_errors(const nanobind::module_&) {
  nanobind::register_exception_translator(
      [](const std::exception_ptr& thrown, void*) { detail::translate(thrown); });
}

}  // namespace tx::python

// `from_python` may not throw, and returning false would hide why a producer refused. So its
// exception waits until the argument is used. Containers, which may not throw then either, ask
// `can_cast` first.
template <class T>
struct nanobind::detail::type_caster<
    T, nanobind::detail::enable_if_t<tx::python::detail::is_cast<T>>> {
  using Value = T;
  template <class U>
  using Cast = movable_cast_t<U>;
  static constexpr auto Name = const_name(tx::python::detail::TypeName<T>::text);

  bool from_python(handle source, uint32_t, cleanup_list*) noexcept {
    namespace ours = tx::python::detail;
    if (!ours::is_producer(source.ptr())) return false;
    const bool loaded = ours::for_python([&] { tensor_ = ours::argument_from<T>(source.ptr()); });
    refusal_ = loaded ? nullptr : std::make_exception_ptr(python_error());
    return true;
  }

  static handle from_cpp(const T& tensor, rv_policy, cleanup_list*) noexcept {
    namespace ours = tx::python::detail;
    ours::Object object;
    ours::for_python([&] { object = ours::to_object(tensor); });
    return object.release();
  }

  static handle from_cpp(const T* tensor, rv_policy policy, cleanup_list* cleanup) noexcept {
    return tensor != nullptr ? from_cpp(*tensor, policy, cleanup) : none().release();
  }

  template <class>
  bool can_cast() const noexcept {
    return !refusal_;
  }

  explicit operator T*() { return &loaded(); }
  explicit operator T&() { return loaded(); }
  explicit operator T&&() { return std::move(loaded()); }

 private:
  T& loaded() {
    if (refusal_) std::rethrow_exception(refusal_);
    return tensor_;
  }

  T tensor_;
  std::exception_ptr refusal_;
};
