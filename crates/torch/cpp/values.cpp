#include "values.h"

#include <ATen/ScalarOps.h>

#include "bridge.h"
#include "failure.h"
#include "tensors.h"

namespace tensorx {
namespace {

c10::IValue number_of(const Value& value, Kind kind) {
  const c10::Scalar number = scalar_of(value);
  switch (kind) {
    case Kind::Tensor:
      return at::native::wrapped_scalar_tensor(number);
    case Kind::Bool:
      return number.toBool();
    case Kind::Int:
      return number.toLong();
    case Kind::Float:
      return number.toDouble();
    case Kind::Complex:
      return number.toComplexDouble();
    default:
      return number;
  }
}

c10::IValue item_of(const Value& value, Kind kind) {
  if (is_number(value.tag)) return number_of(value, kind);
  switch (value.tag) {
    case Tag::None:
      return {};
    case Tag::Tensor:
      return borrow_tensor(value.first);
    case Tag::Str:
      return std::string(reinterpret_cast<const char*>(value.first), value.second);
    case Tag::DType:
      return scalar_type_of(value.first, value.second);
    case Tag::Device:
      return device_of(static_cast<int64_t>(value.first), static_cast<int64_t>(value.second));
    case Tag::Object:
      return *reinterpret_cast<const c10::IValue*>(value.first);
    case Tag::Callback:
      return c10::IValue::make_capsule(
          c10::make_intrusive<HeldCallback>(*reinterpret_cast<const Callback*>(value.first)));
    default:
      throw Failure(Fault::Internal, "the core sent a value that the backend does not take");
  }
}

c10::IValue list_of(const Value& value, const Parameter& parameter, c10::TypePtr type) {
  if (parameter.flags & OPTIONAL) type = type->containedType(0);
  c10::impl::GenericList list(type->containedType(0));
  const bool single = value.tag != Tag::Ints && value.tag != Tag::List;
  const size_t count = single ? parameter.repeats : value.second;
  list.reserve(count);
  for (size_t i = 0; i < count; ++i) {
    Value item = value;
    if (value.tag == Tag::Ints)
      item = {Tag::Int, reinterpret_cast<const uint64_t*>(value.first)[i], 0};
    if (value.tag == Tag::List) item = reinterpret_cast<const Value*>(value.first)[i];
    list.push_back(item_of(item, parameter.kind));
  }
  return list;
}

}  // namespace

Value number_value(const c10::Scalar& number) {
  const auto bits = [](double real) { return std::bit_cast<uint64_t>(real); };
  if (number.isBoolean()) return {Tag::Bool, number.toBool(), 0};
  if (number.type() == c10::ScalarType::UInt64) return {Tag::UInt, number.toUInt64(), 0};
  if (number.isIntegral(false)) return {Tag::Int, static_cast<uint64_t>(number.toLong()), 0};
  const auto complex = number.toComplexDouble();
  return {number.isComplex() ? Tag::Complex : Tag::Double, bits(complex.real()),
          bits(complex.imag())};
}

c10::IValue argument_of(const Operator& op, size_t index, const Value* args, size_t count) {
  const c10::Argument& argument = op.schema.arguments()[index];
  const Parameter& parameter = op.parameters[index];
  if (index >= count || args[index].tag == Tag::Default)
    return argument.default_value().value_or(c10::IValue());
  if ((parameter.flags & LIST) && args[index].tag != Tag::None) {
    return list_of(args[index], parameter, argument.type());
  }
  return item_of(args[index], parameter.kind);
}

void emit_list_of(size_t count, const Sink& sink) {
  const Value list{Tag::List, 0, count};
  sink.emit(sink.context, &list);
}

void emit_value(c10::IValue value, Kind kind, const Sink& sink) {
  if (value.isTensor()) return emit_tensor(std::move(value).toTensor(), sink);
  if (value.isList()) {
    emit_list_of(value.toListRef().size(), sink);
    for (const c10::IValue& item : value.toListRef()) emit_value(item, kind, sink);
    return;
  }
  Value out{Tag::None, 0, 0};
  if (value.isInt() && kind == Kind::DType) {
    out = value_of(value.toScalarType());
  } else if (value.isScalar()) {
    out = number_value(value.toScalar());
  } else if (value.isString()) {
    out = {Tag::Str, reinterpret_cast<uint64_t>(value.toStringRef().data()),
           value.toStringRef().size()};
  } else if (value.isDevice()) {
    out = value_of(value.toDevice());
  } else if (value.isGenerator() || value.isCapsule()) {
    out = {Tag::Object, reinterpret_cast<uint64_t>(new c10::IValue(value)), value.isGenerator()};
  } else if (!value.isNone()) {
    throw Failure(Fault::Unsupported, "its result, a " + value.tagKind() + ", has no meaning in C");
  }
  sink.emit(sink.context, &out);
}

void release_object(Object* object) noexcept { delete reinterpret_cast<c10::IValue*>(object); }

}  // namespace tensorx
