#include "assumed/conformance.h"

#include <ATen/ops/ones.h>
#include <c10/core/GradMode.h>

#include "assumed/modes.h"
#include "bridge.h"
#include "failure.h"

namespace tensorx {
namespace {

std::vector<std::pair<std::string, std::function<void()>>>& assumptions() {
  static auto* registered = new std::vector<std::pair<std::string, std::function<void()>>>();
  return *registered;
}

struct IgnoreWarnings : c10::WarningHandler {
  void process(const c10::Warning&) override {}
};

}  // namespace

Assumption::Assumption(std::string claim, std::function<void()> trial) {
  assumptions().emplace_back(std::move(claim), std::move(trial));
}

const char* assumption(size_t index) noexcept {
  return index < assumptions().size() ? assumptions()[index].first.c_str() : nullptr;
}

void try_assumption(size_t index) {
  const NoModes plain;
  const c10::AutoGradMode recording(true);
  IgnoreWarnings ignore;
  const c10::WarningUtils::WarningHandlerGuard quiet(&ignore);
  assumptions().at(index).second();
}

namespace trial {

void require(bool holds, const std::string& otherwise) {
  if (!holds) throw Failure(Fault::Internal, otherwise);
}

std::string refusal_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const c10::Error& error) {
    return error.what_without_backtrace();
  }
  throw Failure(Fault::Internal, "libtorch did not refuse");
}

c10::IValue run(const char* name, const char* overload, std::vector<c10::IValue> arguments) {
  const auto op = c10::Dispatcher::singleton().findSchemaOrThrow(name, overload);
  const auto& parameters = op.schema().arguments();
  while (arguments.size() < parameters.size())
    arguments.push_back(parameters[arguments.size()].default_value().value_or(c10::IValue()));
  op.callBoxed(arguments);
  return arguments.at(0);
}

at::Tensor ones(at::IntArrayRef shape, c10::ScalarType type) { return at::ones(shape, type); }

}  // namespace trial
}  // namespace tensorx
