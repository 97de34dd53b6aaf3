// Callbacks that see a tensor's gradient, and may replace it.
#include <map>
#include <memory>
#include <mutex>

#include "assumed/training.h"
#include "gradient_callback.h"
#include "operator.h"

namespace tensorx {
namespace {

struct HookList {
  std::mutex mutex;
  uint64_t added = 0;
  std::map<uint64_t, c10::IValue> callbacks;
};

// The single libtorch hook that runs all of our hooks on a tensor. We keep a list of our own
// because libtorch's never shrinks, and must not change while another thread's backward pass reads
// it.
struct RunHooks {
  std::shared_ptr<HookList> list;

  at::TensorBase operator()(const at::TensorBase& given) const {
    if (!given.defined()) return {};
    const auto callbacks = [&] {
      const std::lock_guard lock(list->mutex);
      return list->callbacks;
    }();
    at::Tensor grad(given);
    for (const auto& entry : callbacks) {
      at::Tensor replacement = run_callback(entry.second, {readable(grad)}).at(0);
      if (replacement.defined()) grad = std::move(replacement);
    }
    return grad;
  }
};

struct HeldHook : torch::CustomClassHolder {
  std::weak_ptr<HookList> list;
  uint64_t number = 0;
};

std::shared_ptr<HookList> hooks_of(const at::Tensor& tensor) {
  static std::mutex first_hook;
  const std::lock_guard lock(first_hook);
  if (const RunHooks* ours = last_hook<RunHooks>(tensor)) return ours->list;
  const auto list = std::make_shared<HookList>();
  static_cast<const at::TensorBase&>(tensor).register_hook(RunHooks{list});
  return list;
}

const Builtin kAddHook("add_hook", [](Stack& stack) {
  if (!stack[0].toTensor().requires_grad())
    throw Failure(Fault::Argument, "the tensor does not require a gradient");
  const auto list = hooks_of(stack[0].toTensor());
  auto held = c10::make_intrusive<HeldHook>();
  held->list = list;
  {
    const std::lock_guard lock(list->mutex);
    held->number = list->added++;
    list->callbacks.emplace(held->number, stack[1]);
  }
  stack = {c10::IValue::make_capsule(std::move(held))};
});

const Builtin kRemoveHook("remove_hook", [](Stack& stack) {
  const auto capsule = stack[0].toCapsule();
  const auto& held = static_cast<const HeldHook&>(*capsule);
  stack.clear();
  const auto list = held.list.lock();
  if (!list) return;
  // It outlives the lock, since its deleter may call back in.
  decltype(list->callbacks)::node_type removed;
  const std::lock_guard lock(list->mutex);
  removed = list->callbacks.extract(held.number);
});

}  // namespace
}  // namespace tensorx
