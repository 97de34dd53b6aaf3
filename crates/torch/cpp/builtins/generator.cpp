// Random number generators and their states.
#include <ATen/CPUGeneratorImpl.h>
#include <ATen/Context.h>

#include <mutex>

#include "operator.h"

namespace tensorx {
namespace {

const Builtin kNewGenerator("new_generator", [](Stack& stack) {
  const c10::Device device = stack[0].toDevice();
  at::Generator generator = device.is_cpu() ? at::detail::createCPUGenerator()
                                            : at::globalContext()
                                                  .getAcceleratorHooksInterface(device.type())
                                                  .getNewGenerator(device.index());
  generator.set_current_seed(static_cast<uint64_t>(stack[1].toInt()));
  stack = {std::move(generator)};
});

const Builtin kDefaultGenerator("default_generator", [](Stack& stack) {
  stack = {at::globalContext().defaultGenerator(stack[0].toDevice())};
});

const Builtin kSeedGenerator("seed_generator", [](Stack& stack) {
  at::Generator generator = stack[0].toGenerator();
  const std::lock_guard lock(generator.mutex());
  generator.set_current_seed(static_cast<uint64_t>(stack[1].toInt()));
  stack.clear();
});

const Builtin kGeneratorState("generator_state", [](Stack& stack) {
  at::Generator generator = stack[0].toGenerator();
  const std::lock_guard lock(generator.mutex());
  stack = {generator.get_state()};
});

const Builtin kSetGeneratorState("set_generator_state", [](Stack& stack) {
  at::Generator generator = stack[0].toGenerator();
  const std::lock_guard lock(generator.mutex());
  generator.set_state(stack[1].toTensor());
  stack.clear();
});

}  // namespace
}  // namespace tensorx
