// DLPack's capsules. Nothing here is public; all of it needs the GIL.
#pragma once

#include <tensorx/python/errors.hpp>
#include <tensorx/wrap.hpp>

namespace tx::python::detail {

template <class Managed>
struct Capsule;

template <>
struct Capsule<DLManagedTensorVersioned> {
  static constexpr const char* fresh = "dltensor_versioned";
  static constexpr const char* used = "used_dltensor_versioned";
  static constexpr auto take = tx_from_dlpack_on;
};

template <>
struct Capsule<DLManagedTensor> {
  static constexpr const char* fresh = "dltensor";
  static constexpr const char* used = "used_dltensor";
  static constexpr auto take = tx_from_dlpack_legacy_on;
};

/// Marks a fresh capsule of this kind as used, and gives its struct; null for any other object.
template <class Managed>
Managed* claim(PyObject* capsule) noexcept {
  if (PyCapsule_IsValid(capsule, Capsule<Managed>::fresh) == 0) return nullptr;
  void* managed = PyCapsule_GetPointer(capsule, Capsule<Managed>::fresh);
  PyCapsule_SetName(capsule, Capsule<Managed>::used);
  return static_cast<Managed*>(managed);
}

/// Runs a struct's deleter, through the library, since no header here defines the struct.
template <class Managed>
void discard(Managed* managed) noexcept {
  const ErrorAside aside;
  tx_tensor* tensor = nullptr;
  Capsule<Managed>::take(managed, TX_STREAM_NO_WAIT, &tensor);
  tx_release(tensor);
}

/// Takes over an export.
template <class Managed>
Object to_capsule(Managed* managed) {
  PyObject* capsule = PyCapsule_New(managed, Capsule<Managed>::fresh, [](PyObject* dying) {
    if (auto* unused = claim<Managed>(dying)) discard(unused);
  });
  if (capsule == nullptr) discard(managed);
  return owned(capsule);
}

/// The old struct cannot say whether its memory may be written, and JAX's may not be. So it is
/// read-only unless the caller knows that it is `writable`.
inline Tensor from_capsule(PyObject* capsule, bool writable = false) {
  if (auto* managed = claim<DLManagedTensorVersioned>(capsule)) return from_dlpack(managed);
  if (auto* managed = claim<DLManagedTensor>(capsule)) {
    return writable ? from_dlpack(managed) : from_dlpack(managed).to_read_only();
  }
  throw Error(TX_ERR_EXCHANGE, "from_dlpack: this is not a DLPack capsule, or it has been used");
}

}  // namespace tx::python::detail
