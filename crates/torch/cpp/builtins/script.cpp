// Loads, runs and saves TorchScript modules.
//
// The interface has no tuples or dicts. Arguments come as their leaves, with a code for each value
// in turn. Results go as lists whose first item is a code.
#include "assumed/script.h"

#include <ATen/ops/empty.h>
#include <c10/core/GradMode.h>

#include <cstring>
#include <sstream>

#include "failure.h"
#include "operator.h"

namespace tensorx {
namespace {
namespace script {

using c10::IValue;
using TypeKind = c10::TypeKind;

// A code is one of these plus `kKinds` times the number of items. A dict's are its keys and values.
enum Code : int64_t { kLeaf, kTuple, kList, kDict, kKinds };
constexpr int kDeepest = 32;

struct Held : torch::CustomClassHolder {
  torch::jit::Module module;
  // Whether each parameter required a gradient in the file.
  std::vector<bool> was_trainable;
};

Held& held(const IValue& capsule) { return static_cast<Held&>(*capsule.toCapsule()); }

struct Bytes : caffe2::serialize::ReadAdapterInterface {
  explicit Bytes(at::Tensor bytes) : bytes(std::move(bytes)) {}
  size_t size() const override { return bytes.numel(); }
  size_t read(uint64_t start, void* buffer, size_t count, const char*) const override {
    if (start >= size()) return 0;
    count = std::min<size_t>(count, size() - start);
    std::memcpy(buffer, static_cast<const char*>(bytes.const_data_ptr()) + start, count);
    return count;
  }
  at::Tensor bytes;
};

c10::impl::GenericList coded(Code code) {
  c10::impl::GenericList list(c10::AnyType::get());
  list.push_back(static_cast<int64_t>(code));
  return list;
}

IValue encode(const IValue& value, int depth = 0) {
  if (value.isEnum()) return value.toEnumHolder()->value();
  if (!value.isTuple() && !value.isList() && !value.isGenericDict()) return value;
  if (depth == kDeepest) throw Failure(Fault::Unsupported, "its result is nested too deeply");
  auto list = coded(value.isTuple() ? kTuple : value.isList() ? kList : kDict);
  const auto add = [&](const IValue& item) { list.push_back(encode(item, depth + 1)); };
  if (value.isTuple()) {
    for (const IValue& item : value.toTupleRef().elements()) add(item);
  } else if (value.isList()) {
    for (const IValue& item : value.toListRef()) add(item);
  } else {
    for (const auto& entry : value.toGenericDict()) {
      add(entry.key());
      add(entry.value());
    }
  }
  return list;
}

// Rebuilds arguments as the types that a method declares, which its lists and dicts must carry.
class Decoder {
 public:
  Decoder(std::vector<int64_t> codes, c10::ArrayRef<IValue> leaves)
      : codes_(std::move(codes)), leaves_(leaves) {}

  IValue next(const c10::TypePtr& type, const std::string& name) {
    if (type->kind() == TypeKind::OptionalType || type->kind() == TypeKind::UnionType) {
      return first_fit(type, name);
    }
    const int64_t code = codes_.at(code_++), kind = code % kKinds;
    const size_t count = code / kKinds;
    if (kind == kLeaf) return leaf(type, name);
    const bool is_any = type->kind() == TypeKind::AnyType;
    const auto inner = [&](size_t index) { return is_any ? type : type->containedType(index); };
    const auto item = [&](size_t index) { return name + "." + std::to_string(index); };
    if (kind == kDict && (is_any || type->kind() == TypeKind::DictType)) {
      c10::impl::GenericDict dict(is_any ? c10::StringType::get() : inner(0), inner(1));
      for (size_t i = 0; i < count / 2; ++i) {
        const IValue key = next(dict.keyType(), name + "'s key");
        const std::string entry = key.isString() ? name + "." + key.toStringRef() : item(i);
        dict.insert_or_assign(key, next(inner(1), entry));
      }
      return dict;
    }
    if (kind != kDict && (type->kind() == TypeKind::ListType || (is_any && kind == kList))) {
      c10::impl::GenericList list(inner(0));
      for (size_t i = 0; i < count; ++i) list.push_back(next(inner(0), item(i)));
      return list;
    }
    const auto tuple = type->cast<c10::TupleType>();
    if (kind != kDict && (is_any || (tuple && tuple->elements().size() == count))) {
      std::vector<IValue> items;
      for (size_t i = 0; i < count; ++i) items.push_back(next(inner(i), item(i)));
      if (!tuple || !tuple->name()) return c10::ivalue::Tuple::create(std::move(items));
      return c10::ivalue::Tuple::createNamed(std::move(items), tuple);
    }
    throw misfit(type, name, kind == kDict ? "a dict" : std::to_string(count) + " items");
  }

 private:
  static Failure misfit(const c10::TypePtr& type, const std::string& name, const std::string& got) {
    return {Fault::DType,
            "input `" + name + "` must be " + type->annotation_str() + ", not " + got};
  }

  IValue leaf(const c10::TypePtr& type, const std::string& name) {
    const IValue& value = leaves_.at(leaf_++);
    if (value.isInt() && type->kind() == TypeKind::FloatType) return double(value.toInt());
    if (value.isString() && type->kind() == TypeKind::DeviceObjType) {
      return c10::Device(value.toStringRef());
    }
    if (const auto choices = type->cast<c10::EnumType>()) {
      for (const auto& [label, held] : choices->enumNamesValues()) {
        if (held == value)
          return IValue(c10::make_intrusive<c10::ivalue::EnumHolder>(choices, label, held));
      }
    }
    if (value.type()->isSubtypeOf(*type)) return value;
    throw misfit(type, name, value.type()->annotation_str());
  }

  IValue first_fit(const c10::TypePtr& type, const std::string& name) {
    if (codes_.at(code_) == kLeaf) {
      return leaf(type->kind() == TypeKind::UnionType || leaves_.at(leaf_).isNone()
                      ? type
                      : type->containedType(0),
                  name);
    }
    const size_t code = code_, leaf = leaf_;
    for (const c10::TypePtr& choice : type->containedTypes()) {
      try {
        return next(choice, name);
      } catch (const Failure&) {
        if (type->kind() == TypeKind::OptionalType) throw;
        code_ = code;
        leaf_ = leaf;
      }
    }
    throw misfit(type, name, "what it was given");
  }

  std::vector<int64_t> codes_;
  c10::ArrayRef<IValue> leaves_;
  size_t code_ = 0;
  size_t leaf_ = 0;
};

// Describes `type` as a nested value whose leaves are names of types. A list or dict counts as one
// leaf, unless `made`, the value in the method's graph, shows all of its items.
IValue outline(const c10::TypePtr& type, const torch::jit::Value* made = nullptr, int depth = 0) {
  const auto* node = made != nullptr ? made->node() : nullptr;
  const auto is_made_by = [&](c10::Symbol maker) {
    return node != nullptr && node->kind() == maker;
  };
  const bool is_tuple = type->kind() == TypeKind::TupleType;
  const bool is_dict = is_made_by(c10::prim::DictConstruct);
  const bool is_whole =
      (is_dict || is_made_by(c10::prim::ListConstruct)) && made->uses().size() == 1;
  if (depth == kDeepest || (!is_tuple && !is_whole)) {
    return type->kind() == TypeKind::NoneType ? "None" : type->annotation_str();
  }
  auto list = coded(is_tuple ? kTuple : is_dict ? kDict : kList);
  const bool has_items = is_whole || is_made_by(c10::prim::TupleConstruct);
  for (size_t i = 0; i < (has_items ? node->inputs().size() : type->containedTypeSize()); ++i) {
    if (!has_items) {
      list.push_back(outline(type->containedType(i), nullptr, depth + 1));
    } else if (!is_dict || i % 2 == 1) {
      list.push_back(outline(node->input(i)->type(), node->input(i), depth + 1));
    } else if (const auto key = torch::jit::toIValue(node->input(i))) {
      list.push_back(*key);
    } else {
      return type->annotation_str();
    }
  }
  return list;
}

// The interpreter's message is a long traceback, and then the cause. This throws the cause, with
// the innermost line that is not PyTorch's own. It returns if `text` is no such message.
void throw_summary(const std::string& text) {
  const size_t mark = text.rfind("<--- HERE");
  const size_t cause = mark == text.npos ? mark : text.find("Error: ", mark);
  if (cause == text.npos) return;
  std::string place;
  std::istringstream lines(text.substr(0, mark));
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("  File \"") && line.find("/torch/") == line.npos) {
      place = " (" + line.substr(2) + ")";
    }
  }
  std::string said = text.substr(text.rfind('\n', cause) + 1, 600);
  said.erase(said.find_last_not_of('\n') + 1);
  TORCH_CHECK(false, said, place);
}

void load(Stack& stack) {
  auto loaded = c10::make_intrusive<Held>();
  try {
    loaded->module =
        torch::jit::load(std::make_shared<Bytes>(stack[0].toTensor()), stack[1].toDevice());
  } catch (const c10::OutOfMemoryError&) {
    throw;
  } catch (const c10::Error& error) {
    throw Failure(Fault::Argument, "libtorch cannot load it: " + error.msg());
  }
  for (const at::Tensor& parameter : loaded->module.parameters()) {
    loaded->was_trainable.push_back(parameter.requires_grad());
  }
  for (const at::Tensor& parameter : loaded->module.parameters())
    parameter.set_requires_grad(false);
  stack = {IValue::make_capsule(std::move(loaded))};
}

void save(Stack& stack) {
  const Held& source = held(stack[0]);
  const c10::NoGradGuard no_grad;
  const torch::jit::Module copy = source.module.deepcopy();
  size_t index = 0;
  for (const at::Tensor& parameter : copy.parameters()) {
    if (index < source.was_trainable.size())
      parameter.set_requires_grad(source.was_trainable[index++]);
  }
  std::ostringstream stream;
  copy.save(stream);
  const std::string file = std::move(stream).str();
  at::Tensor bytes = at::empty({static_cast<int64_t>(file.size())}, at::kByte);
  std::memcpy(bytes.mutable_data_ptr(), file.data(), file.size());
  stack = {std::move(bytes)};
}

void call(Stack& stack) {
  const torch::jit::Method method = held(stack[0]).module.get_method(stack[1].toStringRef());
  const auto& parameters = method.function().getSchema().arguments();
  const auto keywords = stack[2].toListRef();
  const std::vector<int64_t> codes = stack[3].toIntVector();
  // Count the arguments, which are the values that are not nested in another.
  size_t given = 0;
  for (size_t i = 0, inside = 0; i < codes.size(); ++i) {
    inside == 0 ? ++given : --inside;
    inside += codes[i] / kKinds;
  }
  const size_t positional = given - keywords.size();
  const auto refusal = [&](const std::string& fault) {
    return Failure(Fault::Argument,
                   fault + "; the method is " + c10::toString(method.function().getSchema()));
  };
  if (positional >= parameters.size()) throw refusal("there are too many inputs");
  Decoder decoder(codes, stack[4].toListRef());
  std::vector<std::optional<IValue>> values(parameters.size());
  for (size_t i = 0; i < given; ++i) {
    size_t place = i + 1;
    if (i >= positional) {
      const std::string& name = keywords[i - positional].toStringRef();
      for (place = 1; place < parameters.size() && parameters[place].name() != name;) ++place;
      if (place == parameters.size()) throw refusal("the model has no input `" + name + "`");
      if (values[place]) throw refusal("input `" + name + "` is given twice");
    }
    values[place] = decoder.next(parameters[place].type(), parameters[place].name());
  }
  Stack arguments;
  for (size_t i = 1; i < parameters.size(); ++i) {
    if (!values[i]) values[i] = parameters[i].default_value();
    if (!values[i]) throw refusal("input `" + parameters[i].name() + "` is missing");
    arguments.push_back(std::move(*values[i]));
  }
  try {
    stack = {encode(method(std::move(arguments)))};
  } catch (const c10::Error& error) {
    throw_summary(error.msg());
    throw;
  } catch (const std::runtime_error& error) {
    throw_summary(error.what());
    throw;
  }
}

void signature(Stack& stack) {
  const torch::jit::Method method = held(stack[0]).module.get_method(stack[1].toStringRef());
  auto inputs = coded(kDict);
  for (const c10::Argument& parameter :
       c10::ArrayRef(method.function().getSchema().arguments()).slice(1)) {
    if (parameter.default_value()) break;
    inputs.push_back(parameter.name());
    inputs.push_back(outline(parameter.type()));
  }
  const auto graph = method.graph();
  const torch::jit::Value* result = graph->outputs().at(0);
  stack = {std::move(inputs), outline(result->type(), result)};
}

template <class Tensors>
IValue by_name(const Tensors& tensors) {
  auto list = coded(kDict);
  for (const auto& named : tensors) {
    list.push_back(named.name);
    list.push_back(named.value);
  }
  return list;
}

const Builtin kLoad("load_script", load);
const Builtin kSave("save_script", save);
const Builtin kCall("call_script", call);
const Builtin kSignature("script_signature", signature);

const Builtin kMethods("script_methods", [](Stack& stack) {
  c10::List<std::string> names;
  for (const auto& method : held(stack[0]).module.get_methods()) names.push_back(method.name());
  stack = {std::move(names)};
});

const Builtin kState("script_state", [](Stack& stack) {
  const torch::jit::Module module = held(stack[0]).module;
  stack = {by_name(module.named_parameters()), by_name(module.named_buffers())};
});

const Builtin kTrain("train_script", [](Stack& stack) {
  torch::jit::Module& module = held(stack[0]).module;
  if (!module.hasattr("training")) {
    throw Failure(Fault::Unsupported, "the module is frozen, so it stays in evaluation mode");
  }
  module.train(stack[1].toBool());
  stack.clear();
});

}  // namespace script
}  // namespace
}  // namespace tensorx
