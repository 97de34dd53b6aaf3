#include "assumed/keys.h"

#include <c10/core/InferenceMode.h>

#include <future>

#include "assumed/conformance.h"
#include "assumed/modes.h"

namespace tensorx {
namespace {

c10::OperatorHandle aten(const char* name, const char* overload) {
  return c10::Dispatcher::singleton().findSchemaOrThrow(name, overload);
}

const Assumption kOrdinaryKeys("a plain CPU tensor has four dispatch keys", [] {
  const at::Tensor plain = trial::ones({1}, c10::kComplexFloat);
  trial::require(is_ordinary_cpu(*plain.unsafeGetTensorImpl()),
                 "it has " + c10::toString(plain.key_set()));
  trial::require(!is_ordinary_cpu(*plain.conj().unsafeGetTensorImpl()),
                 "a lazy conjugate has the same");
});

const Assumption kModesShow("a mode shows in the thread's keys, and can be set aside", [] {
  const bool at_first =
      std::async(std::launch::async, [] { return any_mode(thread_keys()); }).get();
  trial::require(!at_first, "a new thread seems to be in one");
  const NoModes restore;
  thread_keys() = {};
  const c10::InferenceMode inference;
  trial::require(any_mode(thread_keys()), "inference mode does not show");
  const NoModes plain;
  trial::require(!trial::ones({1}).is_inference(), "inference mode still holds");
});

const Assumption kSkippingStopsRecording("skipping an operator's idle keys skips autograd", [] {
  const at::Tensor leaf = trial::ones({1}).requires_grad_();
  const SkipKeys skip(thread_keys(), idle_keys_of(aten("aten::neg", "")));
  trial::require(!leaf.neg().requires_grad(), "the call was recorded");
});

const Assumption kWritesStillCount("with idle keys skipped, a write through a view counts", [] {
  const at::Tensor base = trial::ones({2});
  const auto skipped = idle_keys_of(aten("aten::select", "int")) |
                       idle_keys_of(aten("aten::narrow", "")) |
                       idle_keys_of(aten("aten::neg_", ""));
  const SkipKeys skip(thread_keys(), skipped);
  const auto before = base._version();
  base.narrow(0, 0, 1).select(0, 0).neg_();
  trial::require(base._version() > before, "the base's version stayed as it was");
});

const Assumption kCpuKeysReachTheKernel("an operator's CPU keys lead to its kernel", [] {
  const auto neg = aten("aten::neg", "");
  const auto keys = cpu_keys_of(neg, idle_keys_of(neg));
  trial::require(!keys.empty(), "a plain operator has none");
  std::vector<c10::IValue> stack{trial::ones({1})};
  neg.redispatchBoxed(keys, &stack);
  trial::require(stack.at(0).toTensor().item<float>() == -1, "the result is wrong");
  const auto empty = aten("aten::empty", "memory_format");
  trial::require(cpu_keys_of(empty, idle_keys_of(empty)).empty(),
                 "an operator that chooses its own device has some");
});

}  // namespace
}  // namespace tensorx
