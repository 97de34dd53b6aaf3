// The results of `tx::call`.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <tensorx/tensor.hpp>
#include <type_traits>
#include <utility>
#include <vector>

namespace tx {

namespace detail {

template <class T>
inline constexpr bool is_vector = false;
template <class T>
inline constexpr bool is_vector<std::vector<T>> = true;

template <class T>
inline constexpr bool is_optional = false;
template <class T>
inline constexpr bool is_optional<std::optional<T>> = true;

}  // namespace detail

/// A result of `call`, of a type that only the schema tells. It owns what it holds.
class Value {
 public:
  Value() noexcept = default;
  Value(Value&& other) noexcept : value_(std::exchange(other.value_, {})) {}
  Value& operator=(Value other) noexcept {
    std::swap(value_, other.value_);
    return *this;
  }
  ~Value() {
    if (kind() != TX_KIND_NONE) tx_value_release(&value_);
  }

  /// One of the `TX_KIND_` values.
  int32_t kind() const noexcept { return value_.kind; }
  /// The C value, borrowed.
  const tx_value& get() const noexcept { return value_; }

  /// It as a `Tensor`, `Scalar`, C++ number, `std::string`, `DType` or `Device`, or as a
  /// `std::optional` or `std::vector` of those. Throws if it is something else.
  template <class T>
  T to() const& {
    return read<T>(value_);
  }

  template <class T>
  T to() && {
    if constexpr (std::is_same_v<T, Value>) {
      return std::move(*this);
    } else if constexpr (std::is_same_v<T, Tensor>) {
      expect(value_, kind() == TX_KIND_TENSOR, "a tensor");
      return Tensor::adopt(std::exchange(value_, {}).tensor);
    } else {
      return read<T>(value_);
    }
  }

 private:
  friend class NestedResult;
  friend class Operator;

  template <class T>
  static T read(const tx_value& value) {
    if constexpr (detail::is_optional<T>) {
      return value.kind == TX_KIND_NONE ? T() : T(read<typename T::value_type>(value));
    } else if constexpr (detail::is_vector<T>) {
      expect(value, value.kind == TX_KIND_LIST || value.kind == TX_KIND_TUPLE, "a list");
      T items;
      for (const tx_value& item :
           Span<tx_value>(static_cast<const tx_value*>(value.pointer), value.count)) {
        items.push_back(read<typename T::value_type>(item));
      }
      return items;
    } else if constexpr (std::is_same_v<T, Tensor>) {
      expect(value, value.kind == TX_KIND_TENSOR, "a tensor");
      return Tensor::retain(value.tensor);
    } else if constexpr (std::is_same_v<T, std::string>) {
      expect(value, value.kind == TX_KIND_STRING, "a string");
      return static_cast<const char*>(value.pointer);
    } else if constexpr (std::is_same_v<T, DType>) {
      expect(value, value.kind == TX_KIND_DTYPE, "a dtype");
      return value.dtype;
    } else if constexpr (std::is_same_v<T, Device>) {
      expect(value, value.kind == TX_KIND_DEVICE, "a device");
      return value.device;
    } else if constexpr (std::is_same_v<T, Scalar>) {
      expect(value, is_number(value), "a number");
      return tx_scalar{value.kind, value.integer, value.real, value.imag};
    } else {
      return read<Scalar>(value).to<T>();
    }
  }

  static bool is_number(const tx_value& value) noexcept {
    return value.kind >= TX_KIND_BOOL && value.kind <= TX_KIND_COMPLEX;
  }

  static const char* description(const tx_value& value) noexcept {
    switch (value.kind) {
      case TX_KIND_NONE:
        return "absent";
      case TX_KIND_TENSOR:
        return "a tensor";
      case TX_KIND_STRING:
        return "a string";
      case TX_KIND_LIST:
        return "a list";
      case TX_KIND_TUPLE:
        return "a tuple";
      case TX_KIND_DICT:
        return "a dict";
      case TX_KIND_DTYPE:
        return "a dtype";
      case TX_KIND_DEVICE:
        return "a device";
      default:
        return is_number(value) ? "a number" : "of another kind";
    }
  }

  static void expect(const tx_value& value, bool suits, const char* wanted) {
    if (!suits) {
      throw Error(TX_ERR_DTYPE,
                  std::string("call: the result is ") + description(value) + ", not " + wanted);
    }
  }

  tx_value value_{};
};

// So an array of them is a buffer for `tx_call`.
static_assert(std::is_standard_layout_v<Value> && sizeof(Value) == sizeof(tx_value));

}  // namespace tx
