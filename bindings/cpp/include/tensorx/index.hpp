// NumPy's indexing: `t.index({0, tx::Slice(1, 3), tx::ellipsis, mask})`.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <tensorx/tensor.hpp>
#include <type_traits>

namespace tx {

/// Python's `first:end:every`, where `every` must be at least 1. `Slice()` takes all.
struct Slice : tx_subscript {
  explicit constexpr Slice(int64_t first = 0, std::optional<int64_t> end = std::nullopt,
                           int64_t every = 1) noexcept
      : tx_subscript{TX_SUBSCRIPT_SLICE, first, end.value_or(std::numeric_limits<int64_t>::max()),
                     every, nullptr} {}
};

/// Stands for every dimension that the other subscripts leave.
inline constexpr tx_subscript ellipsis{TX_SUBSCRIPT_ELLIPSIS, 0, 0, 0, nullptr};
/// A new dimension of size 1.
inline constexpr tx_subscript new_axis{TX_SUBSCRIPT_NEW_AXIS, 0, 0, 0, nullptr};

/// One item of an index: a position, a `Slice`, `ellipsis`, `new_axis`, a bool, or a tensor of
/// positions or bools, which it borrows.
struct Subscript : tx_subscript {
  constexpr Subscript(tx_subscript subscript) noexcept : tx_subscript(subscript) {}
  Subscript(const Tensor& positions)
      : tx_subscript{TX_SUBSCRIPT_TENSOR, 0, 0, 0, detail::handle_of(positions)} {}
  template <class T, std::enable_if_t<std::is_integral_v<T>, int> = 0>
  Subscript(T position)
      : tx_subscript{std::is_same_v<T, bool> ? TX_SUBSCRIPT_FLAG : TX_SUBSCRIPT_AT,
                     static_cast<int64_t>(position), 0, 0, nullptr} {
    if (std::is_unsigned_v<T> && start < 0) {
      throw Error(TX_ERR_INDEX, "index " + std::to_string(position) + " is out of range");
    }
  }
};

static_assert(sizeof(Subscript) == sizeof(tx_subscript));

inline Tensor Tensor::index(Span<Subscript> subscripts) const {
  return adopt(
      detail::output_of<tx_tensor*>(tx_index, checked(), subscripts.data(), subscripts.size()));
}

inline const Tensor& Tensor::index_assign(Span<Subscript> subscripts, const Tensor& value) const {
  check(tx_index_assign(checked(), subscripts.data(), subscripts.size(), value.checked()));
  return *this;
}

inline const Tensor& Tensor::index_assign(Span<Subscript> subscripts, Scalar value) const {
  check(tx_index_assign_scalar(checked(), subscripts.data(), subscripts.size(), value));
  return *this;
}

}  // namespace tx
