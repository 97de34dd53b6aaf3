// Runs a model that AOTInductor compiled. The core has unpacked it, and checks its inputs.
#include <c10/core/DeviceGuard.h>
#include <dlfcn.h>

#include <string>

#include "assumed/compiled.h"
#include "failure.h"
#include "operator.h"
#include "team.h"

namespace tensorx {
namespace {

struct HeldProgram : torch::CustomClassHolder {
  // The code makes its GPU current as it loads, and runs on the stream of whichever is current.
  c10::OptionalDeviceGuard on_its_device() const { return c10::OptionalDeviceGuard(gpu); }

  std::optional<c10::Device> gpu;
  std::unique_ptr<torch::inductor::AOTIModelContainerRunner> runner;
};

std::string folder_of(const std::string& path) { return path.substr(0, path.rfind('/')); }

// A compiled model names libtorch.so with no path, so it loads only if that is loaded already.
void load_whole_libtorch() {
  Dl_info library{};
  if (dladdr(reinterpret_cast<void*>(&torch::inductor::getAOTIModelRunnerRegistry), &library) &&
      !dlopen((folder_of(library.dli_fname) + "/libtorch.so").c_str(), RTLD_LAZY | RTLD_LOCAL)) {
    throw Failure(Fault::Unsupported, std::string("it needs libtorch.so: ") + dlerror());
  }
}

// libtorch binds lazily, and the process would end at the first call of a symbol that is missing.
std::shared_ptr<void> bind_all_symbols(const std::string& path) {
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    throw Failure(Fault::Unsupported, std::string("its code does not load: ") + dlerror());
  }
  return {library, dlclose};
}

void load_program(Stack& stack) {
  const std::string path = stack[0].toStringRef();
  const c10::Device device = stack[2].toDevice();
  load_whole_libtorch();
  const auto& makers = torch::inductor::getAOTIModelRunnerRegistry();
  const auto maker = makers.find(c10::DeviceTypeName(device.type(), true));
  if (maker == makers.end()) {
    throw Failure(Fault::Device, "this libtorch cannot run a program on " + device.str());
  }
  const auto bound = bind_all_symbols(path);
  auto held = c10::make_intrusive<HeldProgram>();
  if (device.is_cuda()) held->gpu = device;
  const auto on_device = held->on_its_device();
  // libtorch's thread-safe runner blocks until the previous run has ended, and a CUDA graph cannot
  // capture that. So on a GPU we use the single-threaded one, and the core keeps the runs apart.
  const bool single_threaded = device.is_cuda();
  held->runner = maker->second(path, 1, device.str(), folder_of(path), single_threaded);
  if (stack[1].isString()) load_weights_file(*held->runner, stack[1].toStringRef());
  stack = {c10::IValue::make_capsule(std::move(held))};
}

void run_program(Stack& stack) {
  const auto capsule = stack[0].toCapsule();
  const auto& program = static_cast<HeldProgram&>(*capsule);
  const auto on_device = program.on_its_device();
  std::vector<at::Tensor> outputs;
  // The compiled code would misread a result that autocast had given another dtype.
  const c10::impl::ExcludeDispatchKeyGuard as_compiled(c10::autocast_dispatch_keyset);
  run_with_whole_team([&] { outputs = program.runner->run(stack[1].toTensorVector()); });
  for (at::Tensor& output : outputs) {
    if (!output.defined()) continue;
    // A view of a weight owns no memory, and would not outlive the program.
    if (output.has_storage() && output.storage().data_ptr().get_context() == nullptr) {
      output = output.clone();
    }
  }
  stack = {std::move(outputs)};
}

const Builtin kLoadProgram("load_program", load_program);
const Builtin kRunProgram("run_program", run_program);

}  // namespace
}  // namespace tensorx
