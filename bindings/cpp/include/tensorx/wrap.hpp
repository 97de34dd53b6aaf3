// Tensors from your own memory. None of this needs libtorch.
//
// `wrap` always takes its memory over: that is freed exactly once, on any thread, also when `wrap`
// throws. Const elements give a read-only tensor, and no `strides` means row-major.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <tensorx/tensor.hpp>
#include <type_traits>
#include <utility>
#include <vector>

namespace tx {

namespace detail {

/// Calls a deleter once. Unlike `std::unique_ptr`, it does so for a null pointer too.
template <class T, class Deleter>
class Deleting {
 public:
  Deleting(T* data, Deleter deleter) : data_(data), deleter_(std::move(deleter)) {}
  Deleting(Deleting&& other) noexcept(std::is_nothrow_move_constructible_v<Deleter>)
      : data_(other.data_), deleter_(std::move(other.deleter_)) {
    other.armed_ = false;
  }
  ~Deleting() {
    if (armed_) deleter_(data_);
  }

 private:
  T* data_;
  Deleter deleter_;
  bool armed_ = true;
};

/// Refuses a layout that leaves the `count` elements from the tensor's first. The library has
/// refused any whose reach overflows.
inline void check_reach(const Tensor& tensor, size_t count) {
  if (tensor.numel() == 0) return;
  const Ints shape = tensor.shape(), strides = tensor.strides();
  int64_t lowest = 0, highest = 0;
  for (size_t dim = 0; dim < shape.size(); dim++) {
    (strides[dim] < 0 ? lowest : highest) += (shape[dim] - 1) * strides[dim];
  }
  if (lowest < 0 || static_cast<size_t>(highest) >= count) {
    throw Error(TX_ERR_INVALID_ARGUMENT,
                "wrap: the layout reaches elements " + std::to_string(lowest) + " to " +
                    std::to_string(highest) + ", but the vector has " + std::to_string(count));
  }
}

}  // namespace detail

/// The most general form: memory of any dtype, which stays valid while `owner` lives. Moving
/// `owner` must not move the memory.
template <class Owner>
Tensor wrap_owned(Owner owner, void* data, DType dtype, Ints shape, Ints strides = {},
                  Device device = Device::cpu(), bool read_only = false) {
  detail::check_abi();
  if (!strides.empty() && strides.size() != shape.size()) {
    throw Error(TX_ERR_INVALID_ARGUMENT, "wrap: there are " + std::to_string(shape.size()) +
                                             " extents, but " + std::to_string(strides.size()) +
                                             " strides");
  }
  // Without a deleter the library knows that the memory is only borrowed.
  constexpr bool owns = !std::is_null_pointer_v<Owner>;
  return Tensor::adopt(detail::output_of<tx_tensor*>(
      tx_wrap, data, shape.data(), strides.empty() ? nullptr : strides.data(), shape.size(), dtype,
      device, read_only, owns ? detail::destroy<Owner> : nullptr,
      owns ? new Owner(std::move(owner)) : nullptr));
}

/// As above, for elements of a known type.
template <class Owner, class T>
Tensor wrap_owned(Owner owner, T* data, Ints shape, Ints strides = {},
                  Device device = Device::cpu()) {
  return wrap_owned(std::move(owner), const_cast<std::remove_const_t<T>*>(data), dtype_of<T>, shape,
                    strides, device, std::is_const_v<T>);
}

/// Takes over `data`, for `deleter(data)` to free. The deleter must not throw.
template <class T, class Deleter, class = std::enable_if_t<std::is_invocable_v<Deleter&, T*>>>
Tensor wrap(T* data, Deleter deleter, Ints shape, Ints strides = {},
            Device device = Device::cpu()) {
  return wrap_owned(detail::Deleting<T, Deleter>(data, std::move(deleter)), data, shape, strides,
                    device);
}

/// Takes over a unique pointer.
template <class T, class Deleter>
Tensor wrap(std::unique_ptr<T, Deleter> owner, Ints shape, Ints strides = {},
            Device device = Device::cpu()) {
  auto* data = owner.get();
  return wrap_owned(std::move(owner), data, shape, strides, device);
}

/// Takes a share of a shared pointer.
template <class T>
Tensor wrap(std::shared_ptr<T> owner, Ints shape, Ints strides = {},
            Device device = Device::cpu()) {
  auto* data = owner.get();
  return wrap_owned(std::move(owner), data, shape, strides, device);
}

/// Takes over a vector, which must hold every element of the layout.
template <class T, class Allocator>
Tensor wrap(std::vector<T, Allocator>&& items, Ints shape, Ints strides = {}) {
  static_assert(!std::is_same_v<T, bool>, "std::vector<bool> packs its items: use an array");
  T* data = items.data();
  const size_t count = items.size();
  Tensor tensor = wrap_owned(std::move(items), data, shape, strides);
  detail::check_reach(tensor, count);
  return tensor;
}

/// Takes over a vector as one dimension.
template <class T, class Allocator>
Tensor wrap(std::vector<T, Allocator>&& items) {
  const auto count = static_cast<int64_t>(items.size());
  return wrap(std::move(items), {count});
}

/// A tensor on memory that you keep. It must outlive every view, export and graph that uses it.
template <class T>
Tensor borrow(T* data, Ints shape, Ints strides = {}, Device device = Device::cpu()) {
  return wrap_owned(nullptr, data, shape, strides, device);
}

/// A new tensor with a copy of `items` in row-major order: `from_data<float>({1, 2}, {2, 1})`.
template <class T>
Tensor from_data(Span<T> items, Ints shape, Device device = Device::cpu()) {
  detail::check_abi();
  return Tensor::adopt(detail::output_of<tx_tensor*>(
      tx_from_data, items.data(), items.size(), shape.data(), shape.size(), dtype_of<T>, device));
}

/// As above, with the type taken from a vector.
template <class T, class Allocator>
Tensor from_data(const std::vector<T, Allocator>& items, Ints shape,
                 Device device = Device::cpu()) {
  return from_data<T>(Span<T>(items), shape, device);
}

/// Takes over a DLPack tensor, also when it throws. The producer of CUDA memory queued its work on
/// `stream`, by default the legacy default stream.
inline Tensor from_dlpack(DLManagedTensorVersioned* source, tx_stream stream = nullptr) {
  Tensor tensor = Tensor::adopt(detail::output_of<tx_tensor*>(tx_from_dlpack_on, source, stream));
  detail::check_abi();
  return tensor;
}

/// Takes over a tensor from before DLPack 1.0. That has no read-only flag, so it is writable.
inline Tensor from_dlpack(DLManagedTensor* source, tx_stream stream = nullptr) {
  Tensor tensor =
      Tensor::adopt(detail::output_of<tx_tensor*>(tx_from_dlpack_legacy_on, source, stream));
  detail::check_abi();
  return tensor;
}

}  // namespace tx
