// Finds operators and tells the core their schemas.
#include "operator.h"

#include <string_view>

#include "assumed/keys.h"
#include "assumed/schemas.h"
#include "bridge.h"
#include "failure.h"
#include "settings.h"
#include "values.h"

namespace tensorx {
namespace {

std::vector<std::pair<std::string_view, BuiltinFunction>>& builtins() {
  static auto* registered = new std::vector<std::pair<std::string_view, BuiltinFunction>>();
  return *registered;
}

Kind kind_of(const c10::Type& type) {
  using T = c10::TypeKind;
  switch (type.kind()) {
    case T::TensorType:
      return Kind::Tensor;
    case T::BoolType:
    case T::SymBoolType:
      return Kind::Bool;
    case T::IntType:
    case T::SymIntType:
      return Kind::Int;
    case T::FloatType:
    case T::SymFloatType:
      return Kind::Float;
    case T::ComplexType:
      return Kind::Complex;
    case T::NumberType:
      return Kind::Scalar;
    case T::StringType:
      return Kind::Str;
    case T::ScalarTypeType:
      return Kind::DType;
    case T::DeviceObjType:
      return Kind::Device;
    case T::LayoutType:
      return Kind::Layout;
    case T::MemoryFormatType:
      return Kind::MemoryFormat;
    case T::GeneratorType:
      return Kind::Generator;
    default:
      return Kind::Other;
  }
}

Parameter parameter_of(const c10::Argument& argument) {
  Parameter parameter;
  c10::TypePtr type = argument.real_type();
  const auto unwrap = [&](c10::TypeKind wrapper, int64_t flag) {
    if (type->kind() != wrapper) return;
    parameter.flags |= flag;
    type = type->containedType(0);
  };
  unwrap(c10::TypeKind::OptionalType, OPTIONAL);
  unwrap(c10::TypeKind::ListType, LIST);
  unwrap(c10::TypeKind::OptionalType, OPTIONAL_ITEMS);
  parameter.kind = kind_of(*type);
  if (argument.N()) {
    parameter.flags |= REPEATS;
    parameter.repeats = static_cast<size_t>(*argument.N());
  }
  if (argument.default_value()) parameter.flags |= HAS_DEFAULT;
  if (argument.alias_info() != nullptr && argument.alias_info()->isWrite())
    parameter.flags |= WRITTEN;
  return parameter;
}

c10::intrusive_ptr<Operator> find_builtin(const std::string& name, std::string_view schema) {
  for (const auto& [own_name, function] : builtins()) {
    if (name.substr(name.find("::") + 2) != own_name) continue;
    auto op = c10::make_intrusive<Operator>(parse_schema(std::string(schema)));
    op->builtin = function;
    return op;
  }
  throw Failure(Fault::Internal, "the backend has no function for " + name);
}

std::optional<c10::OperatorHandle> find_in_dispatcher(const std::string& name) {
  const size_t dot = name.find('.');
  return c10::Dispatcher::singleton().findSchema(
      {name.substr(0, dot), dot == name.npos ? "" : name.substr(dot + 1)});
}

}  // namespace

Builtin::Builtin(const char* name, BuiltinFunction function) {
  builtins().emplace_back(name, function);
}

void find(const char* name_bytes, size_t name_length, const char* schema, size_t schema_length,
          bool is_untracked, const Sink* sink) {
  const std::string name(name_bytes, name_length);
  int64_t flags = plain_calls ? PLAIN : 0;
  c10::intrusive_ptr<Operator> op;
  if (schema_length != 0) {
    op = find_builtin(name, {schema, schema_length});
  } else {
    const auto handle = find_in_dispatcher(name);
    if (!handle) return;
    op = c10::make_intrusive<Operator>(handle->schema());
    op->pointwise = handle->hasTag(at::Tag::pointwise);
    if (op->pointwise) flags |= POINTWISE;
    if (handle->hasTag(at::Tag::inplace_view)) flags |= CHANGES_LAYOUT;
    if (handle->hasTag(at::Tag::nondeterministic_seeded)) flags |= RANDOM;
    if (name.starts_with("aten::")) {
      op->handle = handle;
      if (!plain_calls) op->idle_keys = idle_keys_of(*handle);
      op->cpu_keys = cpu_keys_of(*handle, op->idle_keys);
      op->is_untracked = is_untracked && !op->idle_keys.empty();
    }
  }
  for (const auto& argument : op->schema.arguments()) {
    op->parameters.push_back(parameter_of(argument));
    op->writes |= (op->parameters.back().flags & WRITTEN) != 0;
  }
  for (const auto& result : op->schema.returns()) op->results.push_back(parameter_of(result));
  if (!plain_calls) {
    choose_lane(*op);
    choose_bypass(*op);
  }

  const auto emit = [&](c10::IValue value) { emit_value(std::move(value), Kind::Other, *sink); };
  emit(c10::IValue::make_capsule(op));
  emit(c10::toString(op->schema));
  emit(flags);
  emit_list_of(op->results.size(), *sink);
  for (const Parameter& result : op->results) emit(static_cast<int64_t>(result.kind));
  for (size_t i = 0; i < op->parameters.size(); ++i) {
    emit_list_of(4, *sink);
    emit(op->schema.arguments()[i].name());
    emit(op->schema.arguments()[i].real_type()->str());
    emit(static_cast<int64_t>(op->parameters[i].kind));
    emit(op->parameters[i].flags);
  }
}

const Operator* operator_of(const Object* object) noexcept {
  return static_cast<const Operator*>(
      reinterpret_cast<const c10::IValue*>(object)->toCapsule().get());
}

}  // namespace tensorx
