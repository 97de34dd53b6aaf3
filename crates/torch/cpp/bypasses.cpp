// Cheaper ways to the results of a few composite operators, bit for bit.
#include <string_view>

#include "assumed/linear.h"
#include "assumed/pooling.h"
#include "operator.h"
#include "tensors.h"
#include "values.h"

namespace tensorx {
namespace {

const at::Tensor* tensor_at(std::span<const Value> args, size_t index) {
  if (index >= args.size() || args[index].tag != Tag::Tensor) return nullptr;
  return &borrow_tensor(args[index].first);
}

at::Tensor bypass_linear(const Operator& op, std::span<const Value> args, bool is_recorded) {
  const at::Tensor *input = tensor_at(args, 0), *weight = tensor_at(args, 1);
  if (input == nullptr || weight == nullptr || (args.size() > 2 && is_number(args[2].tag)))
    return {};
  if (is_recorded) return recorded_linear(*input, *weight, tensor_at(args, 2), op.idle_keys);
  const SkipKeys skip(thread_keys(), op.idle_keys);
  return direct_linear(*input, *weight, tensor_at(args, 2));
}

at::Tensor bypass_max_pool(const Operator& op, std::span<const Value> args, bool is_recorded) {
  const at::Tensor* input = tensor_at(args, 0);
  // Not when autograd records: the gradient would come out channels-last, which changes the order
  // of the sums in earlier layers.
  if (is_recorded || input == nullptr || !pools_faster_by_channel(*input)) return {};
  const SkipKeys skip(thread_keys(), op.idle_keys);
  Stack stack;
  for (size_t i = 0; i < op.parameters.size(); ++i)
    stack.push_back(argument_of(op, i, args.data(), args.size()));
  return pool_by_channel(*op.handle, std::move(stack));
}

constexpr std::pair<std::string_view, Bypass> kBypasses[] = {
    {"aten::linear", bypass_linear},
    {"aten::max_pool2d", bypass_max_pool},
};

}  // namespace

void choose_bypass(Operator& op) {
  // A bypass imitates the composite operator. It does not apply if there is a CPU kernel instead.
  if (!op.handle || op.handle->hasKernelForDispatchKey(c10::DispatchKey::CPU)) return;
  for (const auto& [name, bypass] : kBypasses) {
    if (op.schema.name() == name && op.schema.overload_name().empty()) op.bypass = bypass;
  }
}

}  // namespace tensorx
