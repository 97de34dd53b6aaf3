// Unboxed calls for the commonest signatures. A lane is chosen by an operator's schema, never by
// its name, and does exactly what the boxed call would.
#include "operator.h"
#include "tensors.h"
#include "values.h"

namespace tensorx {
namespace {

// How one C++ parameter type appears in a schema, and how it is read from a value.
template <class T>
struct Reader;

using TensorArg = const at::Tensor&;
using ScalarArg = const c10::Scalar&;
using MaybeTensor = const std::optional<at::Tensor>&;
using Sizes = c10::SymIntArrayRef;
using Ints = c10::IntArrayRef;
using MaybeSize = std::optional<c10::SymInt>;
using MaybeDType = std::optional<c10::ScalarType>;

template <>
struct Reader<TensorArg> {
  static constexpr const char* type = "Tensor";
  static TensorArg read(const Value& value) { return borrow_tensor(value.first); }
};

template <>
struct Reader<MaybeTensor> {
  static constexpr const char* type = "Tensor?";
  static std::optional<at::Tensor> read(const Value& value) {
    if (value.tag != Tag::Tensor) return std::nullopt;
    return borrow_tensor(value.first);
  }
};

template <>
struct Reader<ScalarArg> {
  static constexpr const char* type = "Scalar";
  static c10::Scalar read(const Value& value) { return scalar_of(value); }
};

template <>
struct Reader<int64_t> {
  static constexpr const char* type = "int";
  static int64_t read(const Value& value) { return static_cast<int64_t>(value.first); }
};

template <>
struct Reader<c10::SymInt> : Reader<int64_t> {
  static constexpr const char* type = "SymInt";
};

template <>
struct Reader<MaybeDType> {
  static constexpr const char* type = "ScalarType?";
  static MaybeDType read(const Value& value) {
    if (value.tag == Tag::DType) return scalar_type_of(value.first, value.second);
    if (value.tag == Tag::None) return std::nullopt;
    // A schema holds its default as an integer.
    return static_cast<c10::ScalarType>(value.first);
  }
};

template <>
struct Reader<at::Tensor&> {
  static constexpr const char* type = "Tensor";
  static at::Tensor& read(const Value& value) {
    return const_cast<at::Tensor&>(borrow_tensor(value.first));
  }
};

// A lone integer is a list of one.
template <>
struct Reader<c10::IntArrayRef> {
  static constexpr const char* type = "int[]";
  static c10::IntArrayRef read(const Value& value) {
    if (value.tag == Tag::Int) return {reinterpret_cast<const int64_t*>(&value.first), 1};
    return {reinterpret_cast<const int64_t*>(value.first), value.second};
  }
};

template <>
struct Reader<c10::SymIntArrayRef> {
  static constexpr const char* type = "SymInt[]";
  static c10::SymIntArrayRef read(const Value& value) {
    return c10::fromIntArrayRefSlow(Reader<c10::IntArrayRef>::read(value));
  }
};

template <>
struct Reader<at::OptionalIntArrayRef> {
  static constexpr const char* type = "int[]?";
  static at::OptionalIntArrayRef read(const Value& value) {
    if (value.tag == Tag::None) return std::nullopt;
    return Reader<c10::IntArrayRef>::read(value);
  }
};

// Lives until the end of the call's expression.
struct TensorItems {
  c10::SmallVector<at::Tensor, 8> tensors;
  operator at::TensorList() const { return tensors; }
  operator at::ITensorListRef() const { return at::TensorList(tensors); }
};

template <>
struct Reader<at::TensorList> {
  static constexpr const char* type = "Tensor[]";
  static TensorItems read(const Value& value) {
    TensorItems items;
    for (const Value& item : items_of(value)) items.tensors.push_back(borrow_tensor(item.first));
    return items;
  }
};

template <>
struct Reader<const at::ITensorListRef&> : Reader<at::TensorList> {};

template <>
struct Reader<bool> {
  static constexpr const char* type = "bool";
  static bool read(const Value& value) { return value.first != 0; }
};

template <>
struct Reader<double> {
  static constexpr const char* type = "float";
  static double read(const Value& value) { return scalar_of(value).toDouble(); }
};

template <>
struct Reader<std::string_view> {
  static constexpr const char* type = "str";
  static std::string_view read(const Value& value) {
    return {reinterpret_cast<const char*>(value.first), value.second};
  }
};

template <>
struct Reader<c10::MemoryFormat> {
  static constexpr const char* type = "MemoryFormat";
  static c10::MemoryFormat read(const Value& value) {
    return static_cast<c10::MemoryFormat>(value.first);
  }
};

template <class T>
struct OptionalReader {
  static std::optional<T> read(const Value& value) {
    return value.tag == Tag::None ? std::nullopt : std::optional<T>(Reader<T>::read(value));
  }
};

template <>
struct Reader<std::optional<c10::SymInt>> : OptionalReader<c10::SymInt> {
  static constexpr const char* type = "SymInt?";
};

template <>
struct Reader<std::optional<double>> : OptionalReader<double> {
  static constexpr const char* type = "float?";
};

template <>
struct Reader<std::optional<c10::MemoryFormat>> : OptionalReader<c10::MemoryFormat> {
  static constexpr const char* type = "MemoryFormat?";
};

template <class... Args>
class LaneOf {
  static_assert(sizeof...(Args) <= kMostLaneParameters);
  static constexpr bool kInPlace = (std::is_same_v<Args, at::Tensor&> || ...);
  using Signature = std::conditional_t<kInPlace, at::Tensor&, at::Tensor>(Args...);

  template <size_t... I>
  static decltype(auto) run(const Operator& op, const Value* args, size_t count,
                            c10::DispatchKeySet keys, std::index_sequence<I...>) {
    // `fits` has checked the signature, and the typed handle adds no member.
    const auto& typed = static_cast<const c10::TypedOperatorHandle<Signature>&>(*op.handle);
    const auto at = [&](size_t i) -> const Value& {
      return i < count && args[i].tag != Tag::Default ? args[i] : op.lane_defaults[i];
    };
    if (keys.empty()) return typed.call(Reader<Args>::read(at(I))...);
    return typed.redispatch(keys, Reader<Args>::read(at(I))...);
  }

 public:
  static at::Tensor call(const Operator& op, const Value* args, size_t count,
                         c10::DispatchKeySet keys) {
    if constexpr (kInPlace) {
      run(op, args, count, keys, std::index_sequence_for<Args...>());
      return {};
    } else {
      return run(op, args, count, keys, std::index_sequence_for<Args...>());
    }
  }

  static bool fits(const Operator& op) {
    const auto same = [](const c10::Argument& argument, const char* type) {
      return argument.real_type()->str() == type;
    };
    if (!std::ranges::equal(op.schema.arguments(), std::array{Reader<Args>::type...}, same))
      return false;
    try {
      op.handle->typed<Signature>();
      return true;
    } catch (const c10::Error&) {
      return false;
    }
  }
};

template <class... Lanes>
Lane first_that_fits(const Operator& op) {
  Lane lane = nullptr;
  ((Lanes::fits(op) && (lane = Lanes::call)) || ...);
  return lane;
}

Lane lane_for(const Operator& op) {
  const bool one_tensor = op.results.size() == 1 && op.results[0].kind == Kind::Tensor &&
                          (op.results[0].flags & (LIST | OPTIONAL)) == 0;
  if (!op.handle || !one_tensor) return nullptr;
  if (op.writes) {
    // Only a pointwise operator is sure to keep a layout without the boxed way's guard.
    if (!op.pointwise) return nullptr;
    return first_that_fits<
        LaneOf<at::Tensor&>, LaneOf<at::Tensor&, TensorArg>, LaneOf<at::Tensor&, ScalarArg>,
        LaneOf<at::Tensor&, TensorArg, ScalarArg>, LaneOf<at::Tensor&, ScalarArg, ScalarArg>,
        LaneOf<at::Tensor&, std::string_view>>(op);
  }
  return first_that_fits<
      LaneOf<TensorArg>, LaneOf<TensorArg, TensorArg>, LaneOf<TensorArg, ScalarArg>,
      LaneOf<TensorArg, int64_t>, LaneOf<TensorArg, MaybeDType>,
      LaneOf<TensorArg, c10::IntArrayRef>, LaneOf<TensorArg, c10::SymIntArrayRef>,
      LaneOf<TensorArg, TensorArg, ScalarArg>, LaneOf<TensorArg, TensorArg, MaybeTensor>,
      LaneOf<TensorArg, ScalarArg, ScalarArg>, LaneOf<TensorArg, int64_t, int64_t>,
      LaneOf<TensorArg, int64_t, c10::SymInt>, LaneOf<TensorArg, int64_t, MaybeDType>,
      LaneOf<TensorArg, at::OptionalIntArrayRef, bool, MaybeDType>,
      LaneOf<TensorArg, TensorArg, TensorArg>, LaneOf<TensorArg, TensorArg, int64_t>,
      LaneOf<TensorArg, int64_t, TensorArg>, LaneOf<const at::ITensorListRef&, int64_t>,
      LaneOf<at::TensorList, int64_t>,
      // The rest serve the views and layers of exported models.
      LaneOf<TensorArg, std::string_view>, LaneOf<TensorArg, c10::MemoryFormat>,
      LaneOf<TensorArg, std::optional<c10::MemoryFormat>>, LaneOf<TensorArg, Sizes, bool>,
      LaneOf<TensorArg, int64_t, Sizes>, LaneOf<TensorArg, int64_t, bool>,
      LaneOf<TensorArg, int64_t, MaybeSize, MaybeSize, c10::SymInt>,
      LaneOf<TensorArg, TensorArg, TensorArg, ScalarArg, ScalarArg>,
      LaneOf<TensorArg, Ints, Ints, Ints, Ints, bool>,
      LaneOf<TensorArg, Sizes, MaybeTensor, MaybeTensor, double, bool>,
      LaneOf<TensorArg, TensorArg, MaybeTensor, Sizes, Sizes, Sizes, c10::SymInt>,
      LaneOf<TensorArg, TensorArg, MaybeTensor, Sizes, Sizes, Sizes, bool, Sizes, c10::SymInt>,
      LaneOf<TensorArg, TensorArg, TensorArg, MaybeTensor, double, bool, std::optional<double>,
             bool>,
      LaneOf<TensorArg, MaybeTensor, MaybeTensor, MaybeTensor, MaybeTensor, bool, double, double,
             bool>>(op);
}

// The tags that a lane can read for a parameter. It borrows tensors and lists as they are, so it
// takes no number in a tensor's place. Nor does it take a caller's text, which an error may quote.
uint32_t lane_tags_of(const Parameter& parameter) {
  const auto bits = [](auto... tags) {
    return ((uint32_t{1} << static_cast<uint32_t>(tags)) | ...);
  };
  const uint32_t absent = bits(Tag::Default) | (parameter.flags & OPTIONAL ? bits(Tag::None) : 0);
  if (parameter.kind == Kind::Tensor)
    return absent | bits(parameter.flags & LIST ? Tag::List : Tag::Tensor);
  if (parameter.flags & LIST)
    return absent | bits(Tag::Ints) | (parameter.repeats == 1 ? bits(Tag::Int) : 0);
  switch (parameter.kind) {
    case Kind::Str:
      return absent;
    case Kind::DType:
      return absent | bits(Tag::DType);
    case Kind::Float:
      return absent | bits(Tag::Int, Tag::Double);
    case Kind::Scalar:
      return absent | bits(Tag::Bool, Tag::Int, Tag::UInt, Tag::Double, Tag::Complex);
    default:
      return absent | bits(Tag::Bool, Tag::Int);
  }
}

// Points into `op` for a list or a string.
Value default_of(Operator& op, const c10::Argument& argument) {
  const std::optional<c10::IValue>& given = argument.default_value();
  if (!given || given->isNone()) return {Tag::None, 0, 0};
  if (given->isString()) {
    const std::string& text = given->toStringRef();
    return {Tag::Str, reinterpret_cast<uint64_t>(text.data()), text.size()};
  }
  if (!given->isList()) return number_value(given->toScalar());
  const std::vector<int64_t>& ints = op.default_lists.emplace_back(given->toIntVector());
  return {Tag::Ints, reinterpret_cast<uint64_t>(ints.data()), ints.size()};
}

}  // namespace

void choose_lane(Operator& op) {
  op.lane = lane_for(op);
  for (size_t i = 0; op.lane != nullptr && i < op.parameters.size(); ++i) {
    op.lane_tags[i] = lane_tags_of(op.parameters[i]);
    op.lane_defaults[i] = default_of(op, op.schema.arguments()[i]);
  }
}

}  // namespace tensorx
