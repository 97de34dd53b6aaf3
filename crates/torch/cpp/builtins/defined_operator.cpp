// Puts operators that a user has defined in libtorch's dispatcher, for good.
#include "builtins/defined_operator.h"

#include <mutex>

#include "assumed/schemas.h"
#include "failure.h"

namespace tensorx {
namespace {

// An operator comes with the one that holds its backward kernel: both are registered, or neither.
const Builtin kDefineOperators("define_operators", [](Stack& stack) {
  static std::mutex mutex;
  static auto* const registrations = new std::vector<c10::RegistrationHandleRAII>();
  const std::lock_guard lock(mutex);
  c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();

  std::vector<c10::FunctionSchema> schemas;
  for (const c10::IValue& text : stack[0].toListRef()) {
    schemas.push_back(parse_schema(text.toStringRef()));
    schemas.back().setAliasAnalysis(c10::AliasAnalysisKind::FROM_SCHEMA);
    if (dispatcher.findSchema(schemas.back().operator_name())) {
      throw Failure(Fault::Argument, c10::toString(schemas.back().operator_name()) +
                                         " is already defined in PyTorch; choose another name");
    }
  }
  for (size_t i = 0; i < schemas.size(); ++i) {
    const char* const origin = "defined through tensorx";
    const auto& kernel = *reinterpret_cast<const Kernel*>(stack[1].toListRef()[i].toInt());
    const auto implement = [&](c10::DispatchKey key, c10::KernelFunction function) {
      registrations->push_back(dispatcher.registerImpl(
          schemas[i].operator_name(), key, std::move(function), std::nullopt, nullptr, origin));
    };
    // Every device comes to us, so that the core can say which one has no kernel.
    implement(c10::DispatchKey::CompositeExplicitAutograd, computing_kernel(kernel, false));
    implement(c10::DispatchKey::Meta, computing_kernel(kernel, true));
    implement(c10::DispatchKey::Autograd, recording_kernel(stack[2].toListRef()[i].toStringRef()));
    // Last, since another thread can call the operator from now on.
    registrations->push_back(
        dispatcher.registerDef(schemas[i], origin, {at::Tag::pt2_compliant_tag}));
  }
  stack.clear();
});

}  // namespace
}  // namespace tensorx
