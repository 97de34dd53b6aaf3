// Passes strings to C functions, and receives their outputs. Nothing here is public.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <tensorx/error.hpp>

namespace tx::detail {

template <auto Release>
struct Releasing {
  template <class T>
  void operator()(T* handle) const noexcept {
    Release(handle);
  }
};

/// A C handle with the function that releases it.
template <class T, auto Release>
using Owned = std::unique_ptr<T, Releasing<Release>>;

/// The one output of `function(args..., &output)`.
template <class T, class Function, class... Args>
T output_of(Function function, Args... args) {
  T output{};
  check(function(args..., &output));
  return output;
}

/// An optional argument as C takes it.
template <class T>
const T* address(const std::optional<T>& value) noexcept {
  return value ? &*value : nullptr;
}

/// The same for an enum, which C reads as its number.
template <class Enum>
const int64_t* code_address(const std::optional<Enum>& choice) noexcept {
  static_assert(sizeof(Enum) == sizeof(int64_t));
  return reinterpret_cast<const int64_t*>(address(choice));
}

/// The list that `fill(buffer, capacity, &count)` gives. It runs again if `capacity` was too small.
template <class List, class Fill>
List list_of(size_t capacity, const Fill& fill) {
  for (;;) {
    List list(capacity, typename List::value_type{});
    size_t count = 0;
    const tx_status status = fill(list.data(), capacity, &count);
    if (status != TX_ERR_CAPACITY || count < capacity) {
      check(status);
      list.resize(count);
      return list;
    }
    capacity = count + 1;  // A string has a NUL as well.
  }
}

/// The string that `function(args..., buffer, capacity, &count)` gives.
template <class Function, class... Args>
std::string text_of(Function function, Args... args) {
  return list_of<std::string>(256, [&](char* buffer, size_t capacity, size_t* count) {
    return function(args..., buffer, capacity, count);
  });
}

/// `text` for a C function, which would stop reading at a NUL.
inline const char* c_string(const std::string& text) {
  if (text.find('\0') != std::string::npos) {
    throw Error(TX_ERR_INVALID_ARGUMENT,
                std::string("a string argument has a NUL after \"") + text.c_str() + '"');
  }
  return text.c_str();
}

}  // namespace tx::detail
