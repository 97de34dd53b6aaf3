// Converts between the interface's tagged values and libtorch's.
#pragma once

#include <bit>

#include "operator.h"

namespace tensorx {

inline std::span<const Value> items_of(const Value& list) {
  return {reinterpret_cast<const Value*>(list.first), list.second};
}

// A callback that libtorch keeps, as a capsule.
struct HeldCallback : torch::CustomClassHolder {
  explicit HeldCallback(const Callback& callback) : callback(callback) {
    callback.retain(callback.context);
  }
  HeldCallback(const HeldCallback&) = delete;
  HeldCallback& operator=(const HeldCallback&) = delete;
  ~HeldCallback() override { callback.release(callback.context); }
  Callback callback;
};

inline bool is_number(Tag tag) { return tag >= Tag::Bool && tag <= Tag::Complex; }

inline c10::Scalar scalar_of(const Value& value) {
  const auto real = std::bit_cast<double>(value.first);
  switch (value.tag) {
    case Tag::Bool:
      return value.first != 0;
    case Tag::Int:
      return static_cast<int64_t>(value.first);
    case Tag::UInt:
      return value.first;
    case Tag::Double:
      return real;
    default:
      return c10::complex<double>(real, std::bit_cast<double>(value.second));
  }
}

Value number_value(const c10::Scalar& number);

// Argument `index` of `op`, where the core gave `count` of them.
c10::IValue argument_of(const Operator& op, size_t index, const Value* args, size_t count);

// `kind` tells a dtype from the integer that stands for it.
void emit_value(c10::IValue value, Kind kind, const Sink& sink);
void emit_list_of(size_t count, const Sink& sink);

}  // namespace tensorx
