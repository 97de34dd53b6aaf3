// Borrowed lists.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <optional>
#include <ostream>
#include <type_traits>
#include <utility>
#include <vector>

namespace tx {

/// A list that someone else owns. As a parameter it takes `{2, 3}`, a vector, an array or one
/// item. Do not keep one that was made from braces or from a temporary.
template <class T>
class Span {
 public:
  using value_type = T;

  constexpr Span() noexcept = default;
  constexpr Span(const T* items, size_t count) noexcept : items_(items), count_(count) {}
  constexpr Span(const T& item) noexcept : Span(&item, 1) {}
  constexpr Span(std::initializer_list<T> items) noexcept : Span(std::data(items), items.size()) {}
  template <class List, class = std::enable_if_t<std::is_same_v<
                            decltype(std::data(std::declval<const List&>())), const T*>>>
  constexpr Span(const List& items) noexcept : Span(std::data(items), std::size(items)) {}

  constexpr const T* data() const noexcept { return items_; }
  constexpr size_t size() const noexcept { return count_; }
  constexpr bool empty() const noexcept { return count_ == 0; }
  constexpr const T* begin() const noexcept { return items_; }
  constexpr const T* end() const noexcept { return items_ + count_; }
  constexpr const T& operator[](size_t index) const noexcept { return items_[index]; }

  /// A copy that you own.
  std::vector<T> to_vector() const { return std::vector<T>(begin(), end()); }

  friend constexpr bool operator==(Span a, Span b) {
    if (a.size() != b.size()) return false;
    for (size_t i = 0; i < a.size(); i++) {
      if (!(a[i] == b[i])) return false;
    }
    return true;
  }
  friend constexpr bool operator!=(Span a, Span b) { return !(a == b); }

  friend std::ostream& operator<<(std::ostream& out, Span items) {
    out << '[';
    for (size_t i = 0; i < items.size(); i++) out << (i == 0 ? "" : ", ") << items[i];
    return out << ']';
  }

 private:
  const T* items_ = nullptr;
  size_t count_ = 0;
};

/// A shape, strides or dims.
using Ints = Span<int64_t>;

/// A parameter that takes what a `Span` takes, a `std::optional` of that, or `std::nullopt`. An
/// empty list is not an absent one.
template <class T>
class OptionalSpan {
 public:
  constexpr OptionalSpan() noexcept = default;
  constexpr OptionalSpan(std::nullopt_t) noexcept {}
  constexpr OptionalSpan(const T& item) noexcept : OptionalSpan(Span<T>(item)) {}
  constexpr OptionalSpan(std::initializer_list<T> items) noexcept : OptionalSpan(Span<T>(items)) {}
  template <class List, class = std::enable_if_t<std::is_same_v<
                            decltype(std::data(std::declval<const List&>())), const T*>>>
  constexpr OptionalSpan(const List& items) noexcept
      : items_(std::size(items) == 0 ? &kNoItem : std::data(items)), count_(std::size(items)) {}
  template <class List>
  constexpr OptionalSpan(const std::optional<List>& items) noexcept
      : OptionalSpan(items ? OptionalSpan(*items) : OptionalSpan()) {}
  /// In `t.var(true)`, the flag would be taken for a dimension.
  template <class Flag, std::enable_if_t<std::is_same_v<Flag, bool>, int> = 0>
  OptionalSpan(Flag) = delete;

  /// Null if absent.
  constexpr const T* data() const noexcept { return items_; }
  constexpr size_t size() const noexcept { return count_; }

 private:
  static constexpr T kNoItem{};
  const T* items_ = nullptr;
  size_t count_ = 0;
};

using OptionalInts = OptionalSpan<int64_t>;

/// `Ints` that hold their items.
class OwnedInts : public Ints {
 public:
  explicit OwnedInts(Ints items)
      : items_(std::make_shared<std::vector<int64_t>>(items.to_vector())) {
    Ints::operator=(*items_);
  }

 private:
  std::shared_ptr<const std::vector<int64_t>> items_;
};

}  // namespace tx
