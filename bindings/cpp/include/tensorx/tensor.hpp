// The handle. Its operators are defined in generated/operators.hpp: include tensorx.hpp.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <ostream>
#include <string>
#include <tensorx/device.hpp>
#include <tensorx/generated/enums.hpp>
#include <tensorx/parameters.hpp>
#include <tensorx/scalar.hpp>
#include <tensorx/span.hpp>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

namespace tx {

template <class T, size_t Rank>
class TypedView;
class Generator;
struct Subscript;

/// How a loss combines those of the elements. `batch_mean` is for `kl_div_loss` only.
enum class Reduction : int64_t {
  none = TX_REDUCTION_NONE,
  mean = TX_REDUCTION_MEAN,
  sum = TX_REDUCTION_SUM,
  batch_mean = TX_REDUCTION_BATCH_MEAN,
};

/// A handle on a tensor. As with `std::shared_ptr`, a copy shares the memory, and `const` protects
/// the handle and not the elements. One that is default-constructed, moved from or reset is empty,
/// and using it throws.
class Tensor {
 public:
  Tensor() noexcept = default;
  Tensor(const Tensor& other) {
    if (other.handle_ != nullptr) check(tx_retain(other.handle_, &handle_));
  }
  Tensor(Tensor&& other) noexcept : handle_(other.release()) {}
  /// Only a named handle is assigned to: `t[0] = u` would change no element. Use `copy_`.
  Tensor& operator=(Tensor other) & noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Tensor() { reset(); }

  /// Takes over a C handle.
  static Tensor adopt(tx_tensor* handle) noexcept {
    Tensor tensor;
    tensor.handle_ = handle;
    return tensor;
  }
  /// A second handle on a C handle's tensor. You keep the first.
  static Tensor retain(const tx_tensor* handle) {
    return adopt(detail::output_of<tx_tensor*>(tx_retain, handle));
  }
  /// The C handle, borrowed; null if empty.
  tx_tensor* get() const noexcept { return handle_; }
  /// Gives you the C handle, and becomes empty.
  [[nodiscard]] tx_tensor* release() noexcept { return std::exchange(handle_, nullptr); }
  /// Releases the handle now, and becomes empty.
  void reset() noexcept {
    if (handle_ != nullptr) tx_release(release());
  }
  /// Whether it is not empty. There is no conversion to bool, so `if (a == b)` does not compile.
  bool has_value() const noexcept { return handle_ != nullptr; }

  /// The number of dimensions.
  size_t ndim() const { return fact<size_t>(tx_ndim); }
  /// The extent of each dimension, valid as long as the handle.
  Ints shape() const& { return Ints(fact<const int64_t*>(tx_shape), ndim()); }
  /// The step along each dimension, in elements, valid as long as the handle.
  Ints strides() const& { return Ints(fact<const int64_t*>(tx_strides), ndim()); }
  /// Of a temporary they are copies, since its handle is about to go.
  OwnedInts shape() const&& { return OwnedInts(shape()); }
  OwnedInts strides() const&& { return OwnedInts(strides()); }
  /// The extent of `dim`, which counts from the end if negative.
  int64_t size(int64_t dim) const {
    const Ints extents = shape();
    const auto rank = static_cast<int64_t>(extents.size());
    if (dim < -rank || dim >= rank) {
      throw Error(TX_ERR_INDEX, "size: dim " + std::to_string(dim) + " is out of range for rank " +
                                    std::to_string(rank));
    }
    return extents[static_cast<size_t>(dim < 0 ? dim + rank : dim)];
  }
  /// The number of elements.
  int64_t numel() const { return fact<int64_t>(tx_numel); }
  DType dtype() const { return fact<tx_dtype>(tx_dtype_of); }
  Device device() const { return fact<tx_device>(tx_device_of); }
  /// The dtype and the device, to make another tensor with.
  Options options() const { return {dtype(), device()}; }
  /// Whether the memory must not be written.
  bool is_read_only() const { return fact<bool>(tx_is_read_only); }
  /// Whether the elements lie in row-major order with no gaps.
  bool is_contiguous() const { return fact<bool>(tx_is_contiguous); }
  /// A read-only tensor on the same memory, outside the graph.
  Tensor to_read_only() const { return adopt(fact<tx_tensor*>(tx_to_read_only)); }

  /// The address of the first element, with no check of what you do there.
  void* data_ptr() const { return fact<void*>(tx_data_ptr); }
  /// The first element, on any device, once the dtype and the alignment are checked. `T` must be
  /// const for a read-only tensor. The others lie where `strides` says.
  template <class T>
  T* data() const;
  /// The elements in host memory, checked as by `data`, and for their rank.
  template <class T, size_t Rank>
  TypedView<T, Rank> typed_view() const;

  /// The value of a tensor that has one element, as `Scalar::to` gives it.
  template <class T>
  T item() const {
    return Scalar(fact<tx_scalar>(tx_item)).to<T>();
  }
  /// A copy of the elements in row-major order, cast to `T`, from any device.
  template <class T>
  std::vector<T> to_vector() const {
    // `std::vector<bool>` packs its items.
    constexpr bool packed = std::is_same_v<T, bool>;
    std::vector<std::conditional_t<packed, uint8_t, T>> items(static_cast<size_t>(numel()));
    check(tx_copy_to_data(checked(), dtype_of<T>, items.data(), items.size()));
    if constexpr (packed) {
      return std::vector<bool>(items.begin(), items.end());
    } else {
      return items;
    }
  }
  /// Overwrites the elements with `items` in row-major order, cast. Autograd does not record it.
  template <class T>
  void copy_from_data(Span<T> items) const {
    check(tx_copy_from_data(checked(), dtype_of<T>, items.data(), items.size()));
  }

  /// An export of the same memory, yours to pass on or to delete. CUDA memory is made ready on
  /// `stream`, by default the legacy default stream.
  [[nodiscard]] DLManagedTensorVersioned* to_dlpack(tx_stream stream = nullptr) const {
    return detail::output_of<DLManagedTensorVersioned*>(tx_to_dlpack_on, checked(), stream);
  }
  /// As `to_dlpack` for the struct from before DLPack 1.0, which a read-only tensor cannot be.
  [[nodiscard]] DLManagedTensor* to_dlpack_legacy(tx_stream stream = nullptr) const {
    return detail::output_of<DLManagedTensor*>(tx_to_dlpack_legacy_on, checked(), stream);
  }

  /// The values as text, such as "tensor([1.0, 2.5], dtype=float32)".
  std::string to_string() const { return detail::text_of(tx_to_string, checked()); }
  friend std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
    return out << (tensor.has_value() ? tensor.to_string() : "tensor(<empty handle>)");
  }

  /// The slice at `index` along the first dimension, as a view.
  Tensor operator[](int64_t index) const {
    return adopt(detail::output_of<tx_tensor*>(tx_select, checked(), 0, index));
  }
  /// What `t[subscripts]` gives in Python: a view, unless a subscript is a tensor or a bool.
  inline Tensor index(Span<Subscript> subscripts) const;
  /// Writes `value`, broadcast and cast, to the elements that `index` names.
  inline const Tensor& index_assign(Span<Subscript> subscripts, const Tensor& value) const;
  inline const Tensor& index_assign(Span<Subscript> subscripts, Scalar value) const;

#include <tensorx/generated/methods.inc>

 private:
  friend tx_tensor* detail::handle_of(const Tensor& tensor);

  [[noreturn, gnu::cold, gnu::noinline]] static void throw_empty() {
    throw Error(TX_ERR_INVALID_ARGUMENT,
                "the tx::Tensor is empty: it was released, moved from or never set");
  }

  tx_tensor* checked() const {
    if (handle_ == nullptr) throw_empty();
    return handle_;
  }

  template <class T>
  T fact(tx_status (*function)(const tx_tensor*, T*)) const {
    return detail::output_of<T>(function, checked());
  }

  tx_tensor* handle_ = nullptr;
};

// So an array of tensors is an array of handles to C, in both directions.
static_assert(std::is_standard_layout_v<Tensor> && sizeof(Tensor) == sizeof(void*));

namespace detail {

inline tx_tensor* handle_of(const Tensor& tensor) { return tensor.checked(); }

inline tx_tensor* const* handles_of(Span<OptionalTensor> tensors) noexcept {
  static_assert(std::is_standard_layout_v<OptionalTensor> &&
                sizeof(OptionalTensor) == sizeof(void*));
  return reinterpret_cast<tx_tensor* const*>(tensors.data());
}

/// The `count` tensors that an operator has just kept.
inline std::vector<Tensor> kept_list(size_t count) {
  std::vector<Tensor> tensors(count);
  check(tx_take_list(reinterpret_cast<tx_tensor**>(tensors.data()), count, &count));
  return tensors;
}

/// The tensors that `function(args..., buffer, capacity, &count)` gives. It runs twice if there
/// are more than 16 and more than `expected`.
template <class Function, class... Args>
std::vector<Tensor> tensors_of(size_t expected, Function function, Args... args) {
  const auto fill = [&](Tensor* buffer, size_t capacity, size_t* count) {
    return function(args..., reinterpret_cast<tx_tensor**>(buffer), capacity, count);
  };
  return list_of<std::vector<Tensor>>(expected < 16 ? 16 : expected, fill);
}

}  // namespace detail

}  // namespace tx
