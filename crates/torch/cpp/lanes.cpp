// Unboxed calls for the commonest signatures. A lane is chosen by an operator's schema, never by
// its name, and does exactly what the boxed call would.
#include "operator.h"
#include "tensors.h"
#include "values.h"

namespace tensorx {
namespace {

// How one C++ parameter type appears in a schema, and how it is read from a value of the core's
// or from a default of libtorch's.
template <class T>
struct Reader;

using TensorArg = const at::Tensor&;
using ScalarArg = const c10::Scalar&;
using MaybeTensor = const std::optional<at::Tensor>&;
using MaybeDType = std::optional<c10::ScalarType>;

template <>
struct Reader<TensorArg> {
  static constexpr const char* type = "Tensor";
  static TensorArg read(const Value& value, const c10::Argument&) {
    return borrow_tensor(value.first);
  }
};

template <>
struct Reader<MaybeTensor> {
  static constexpr const char* type = "Tensor?";
  static std::optional<at::Tensor> read(const Value& value, const c10::Argument&) {
    if (value.tag != Tag::Tensor) return std::nullopt;
    return borrow_tensor(value.first);
  }
};

template <>
struct Reader<ScalarArg> {
  static constexpr const char* type = "Scalar";
  static c10::Scalar read(const Value& value, const c10::Argument& argument) {
    return value.tag == Tag::Default ? argument.default_value()->toScalar() : scalar_of(value);
  }
};

template <>
struct Reader<int64_t> {
  static constexpr const char* type = "int";
  static int64_t read(const Value& value, const c10::Argument& argument) {
    return value.tag == Tag::Default ? argument.default_value()->toInt()
                                     : static_cast<int64_t>(value.first);
  }
};

template <>
struct Reader<c10::SymInt> : Reader<int64_t> {
  static constexpr const char* type = "SymInt";
};

template <>
struct Reader<MaybeDType> {
  static constexpr const char* type = "ScalarType?";
  static MaybeDType read(const Value& value, const c10::Argument& argument) {
    if (value.tag == Tag::DType) return scalar_type_of(value.first, value.second);
    if (value.tag == Tag::None) return std::nullopt;
    return argument.default_value()->toOptional<c10::ScalarType>();
  }
};

template <>
struct Reader<at::Tensor&> {
  static constexpr const char* type = "Tensor";
  static at::Tensor& read(const Value& value, const c10::Argument&) {
    return const_cast<at::Tensor&>(borrow_tensor(value.first));
  }
};

// A lone integer is a list of one.
template <>
struct Reader<c10::IntArrayRef> {
  static constexpr const char* type = "int[]";
  static c10::IntArrayRef read(const Value& value, const c10::Argument&) {
    if (value.tag == Tag::Int) return {reinterpret_cast<const int64_t*>(&value.first), 1};
    return {reinterpret_cast<const int64_t*>(value.first), value.second};
  }
};

template <>
struct Reader<c10::SymIntArrayRef> {
  static constexpr const char* type = "SymInt[]";
  static c10::SymIntArrayRef read(const Value& value, const c10::Argument& argument) {
    return c10::fromIntArrayRefSlow(Reader<c10::IntArrayRef>::read(value, argument));
  }
};

template <>
struct Reader<at::OptionalIntArrayRef> : Reader<c10::IntArrayRef> {
  static constexpr const char* type = "int[]?";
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
  static TensorItems read(const Value& value, const c10::Argument&) {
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
  static bool read(const Value& value, const c10::Argument& argument) {
    return value.tag == Tag::Default ? argument.default_value()->toBool() : value.first != 0;
  }
};

template <class... Args>
class LaneOf {
  static_assert(sizeof...(Args) <= kMostLaneParameters);
  static constexpr bool kInPlace = (std::is_same_v<Args, at::Tensor&> || ...);
  using Signature = std::conditional_t<kInPlace, at::Tensor&, at::Tensor>(Args...);

  template <size_t... I>
  static decltype(auto) run(const Operator& op, const Value* args, size_t count,
                            c10::DispatchKeySet keys, std::index_sequence<I...>) {
    static constexpr Value kDefault{Tag::Default, 0, 0};
    // `fits` has checked the signature, and the typed handle adds no member.
    const auto& typed = static_cast<const c10::TypedOperatorHandle<Signature>&>(*op.handle);
    const c10::Argument* arguments = op.schema.arguments().data();
    if (keys.empty())
      return typed.call(Reader<Args>::read(I < count ? args[I] : kDefault, arguments[I])...);
    return typed.redispatch(keys,
                            Reader<Args>::read(I < count ? args[I] : kDefault, arguments[I])...);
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
        LaneOf<at::Tensor&, TensorArg, ScalarArg>, LaneOf<at::Tensor&, ScalarArg, ScalarArg>>(op);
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
      LaneOf<at::TensorList, int64_t>>(op);
}

// A lane borrows tensors and lists as they are, so it takes no number in a tensor's place.
uint32_t lane_tags_of(const Parameter& parameter) {
  const auto bit = [](Tag tag) { return uint32_t{1} << static_cast<uint32_t>(tag); };
  if (parameter.kind == Kind::Tensor) {
    if (parameter.flags & LIST) return bit(Tag::List);
    return bit(Tag::Tensor) | bit(Tag::None) | bit(Tag::Default);
  }
  if (parameter.flags & LIST) return bit(Tag::Ints) | (parameter.repeats == 1 ? bit(Tag::Int) : 0);
  return ~uint32_t{0};
}

}  // namespace

void choose_lane(Operator& op) {
  op.lane = lane_for(op);
  for (size_t i = 0; op.lane != nullptr && i < op.parameters.size(); ++i) {
    op.lane_tags[i] = lane_tags_of(op.parameters[i]);
    if (op.parameters[i].flags & LIST) op.least_lane_count = i + 1;
  }
}

}  // namespace tensorx
