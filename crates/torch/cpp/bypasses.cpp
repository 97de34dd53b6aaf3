// Cheaper ways to the results of a few operators, bit for bit.
#include <algorithm>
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

// Given a number, these operators wrap it in a 64-bit tensor, and then copy that to the other
// operand's dtype. A tensor that has that dtype already saves them the copy.
constexpr std::string_view kArithmetic[] = {"aten::add", "aten::add_", "aten::sub", "aten::sub_",
                                            "aten::mul", "aten::mul_", "aten::div", "aten::div_"};

template <class T>
at::Tensor tensor_of(const Value& number) {
  at::Tensor tensor = at::detail::empty_cpu({}, c10::CppTypeToScalarType<T>::value);
  *tensor.mutable_data_ptr<T>() = number.tag == Tag::Int
                                      ? static_cast<T>(static_cast<int64_t>(number.first))
                                      : static_cast<T>(std::bit_cast<double>(number.first));
  return tensor;
}

}  // namespace

at::Tensor number_as_tensor(std::span<const Value> args) {
  const at::Tensor* first = tensor_at(args, 0);
  if (first == nullptr || args.size() < 2 ||
      (args[1].tag != Tag::Int && args[1].tag != Tag::Double)) {
    return {};
  }
  // Narrower floats are left out, because their kernels use the number at its full precision.
  if (first->scalar_type() == c10::kFloat) return tensor_of<float>(args[1]);
  return first->scalar_type() == c10::kDouble ? tensor_of<double>(args[1]) : at::Tensor();
}

void choose_bypass(Operator& op) {
  op.takes_number_in_any_dtype = op.lane != nullptr && op.schema.overload_name() == "Tensor" &&
                                 std::ranges::count(kArithmetic, op.schema.name()) != 0;
  // A bypass imitates the composite operator. It does not apply if there is a CPU kernel instead.
  if (!op.handle || op.handle->hasKernelForDispatchKey(c10::DispatchKey::CPU)) return;
  for (const auto& [name, bypass] : kBypasses) {
    if (op.schema.name() == name && op.schema.overload_name().empty()) op.bypass = bypass;
  }
}

}  // namespace tensorx
