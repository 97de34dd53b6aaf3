// The tuples, lists and dicts that a `Program` takes and gives.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <tensorx/argument.hpp>
#include <tensorx/value.hpp>
#include <type_traits>
#include <vector>

namespace tx {

/// An argument from `tuple_of` or `dict_of`. Like any other, it borrows tensors and strings.
class NestedArgument {
 public:
  operator Argument() const noexcept {
    tx_value value = tx_value_list(held_->values.data(), held_->values.size());
    value.kind = kind_;
    return value;
  }

 private:
  template <class... Items>
  friend NestedArgument tuple_of(const Items&... items);
  template <class... Items>
  friend NestedArgument dict_of(const Items&... items);

  template <class... Items>
  explicit NestedArgument(int32_t kind, const Items&... items) : kind_(kind) {
    (add(items), ...);
    for (const Argument& item : held_->items) held_->values.push_back(item.get());
  }

  struct Held {
    std::vector<Argument> items;
    std::vector<tx_value> values;
    std::vector<std::shared_ptr<Held>> inner;
  };

  template <class Item>
  void add(const Item& item) {
    if constexpr (std::is_same_v<Item, NestedArgument>) held_->inner.push_back(item.held_);
    held_->items.push_back(Argument(item));
  }

  int32_t kind_;
  std::shared_ptr<Held> held_ = std::make_shared<Held>();
};

/// A tuple or list for a `Program`, whose items may be nested further.
template <class... Items>
NestedArgument tuple_of(const Items&... items) {
  return NestedArgument(TX_KIND_TUPLE, items...);
}

/// A dict for a `Program`, from its keys and values in turn: `dict_of("ids", ids, "mask", mask)`.
template <class... Items>
NestedArgument dict_of(const Items&... items) {
  static_assert(sizeof...(Items) % 2 == 0, "dict_of takes keys and values in turn");
  return NestedArgument(TX_KIND_DICT, items...);
}

/// What a `Program` gave, or a part of that: `result["logits"]`, `result[0]`. A part keeps the
/// whole alive.
class NestedResult {
 public:
  /// One of the `TX_KIND_` values.
  int32_t kind() const noexcept { return value_->kind; }
  /// The C value, borrowed.
  const tx_value& get() const noexcept { return *value_; }
  /// The number of items of a tuple, list or dict.
  size_t size() const { return items().size() / (kind() == TX_KIND_DICT ? 2 : 1); }

  /// The item at a position, which for a dict is the value of that entry.
  NestedResult operator[](size_t index) const {
    if (index >= size()) {
      throw Error(TX_ERR_INDEX, "the result has no item " + std::to_string(index) + "; it has " +
                                    std::to_string(size()));
    }
    return part(items().data()[kind() == TX_KIND_DICT ? 2 * index + 1 : index]);
  }

  /// A dict's value under `key`.
  NestedResult operator[](const std::string& key) const {
    const tx_value* found = tx_value_find(value_.get(), detail::c_string(key));
    if (found == nullptr) {
      throw Error(TX_ERR_INDEX, "the result has no key \"" + key + "\"; key(i) lists its keys");
    }
    return part(*found);
  }

  /// The key of a dict's entry at a position.
  NestedResult key(size_t index) const {
    if (kind() != TX_KIND_DICT) {
      throw Error(TX_ERR_DTYPE,
                  std::string("key: the result is ") + Value::description(get()) + ", not a dict");
    }
    return part(*((*this)[index].value_.get() - 1));
  }

  /// It as a type that `Value::to` gives. A tuple converts as a list does.
  template <class T>
  T to() const {
    return Value::read<T>(*value_);
  }

  /// `to<Tensor>()`.
  operator Tensor() const { return to<Tensor>(); }

 private:
  friend class Program;

  /// The value that `function(args..., &value)` gives.
  template <class Function, class... Args>
  static NestedResult of(Function function, Args... args) {
    const auto whole = std::make_shared<Value>();
    check(function(args..., &whole->value_));
    return NestedResult({whole, &whole->value_});
  }

  explicit NestedResult(std::shared_ptr<const tx_value> value) : value_(std::move(value)) {}

  NestedResult part(const tx_value& item) const { return NestedResult({value_, &item}); }

  Span<tx_value> items() const {
    if (kind() != TX_KIND_LIST && kind() != TX_KIND_TUPLE && kind() != TX_KIND_DICT) {
      throw Error(TX_ERR_DTYPE, std::string("the result is ") + Value::description(get()) +
                                    ", not a tuple, list or dict; read it with to<T>()");
    }
    return {static_cast<const tx_value*>(value_->pointer), value_->count};
  }

  std::shared_ptr<const tx_value> value_;
};

}  // namespace tx
