// An operator that has been looked up: one of the dispatcher's, or a builtin.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/core/function_schema.h>
#include <ATen/core/ivalue.h>

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "generated/interface.h"

namespace tensorx {

struct Operator;

using Stack = std::vector<c10::IValue>;

// Replaces the arguments on the stack with the results.
using BuiltinFunction = void (*)(Stack&);

// Registers the function of `tensorx::name` when the library loads. Its schema is a line of the
// interface's builtins.txt. Builtins stay out of the dispatcher, where a second copy of the backend
// could not register them again.
struct Builtin {
  Builtin(const char* name, BuiltinFunction function);
};

struct Parameter {
  Kind kind = Kind::Other;
  int64_t flags = 0;
  size_t repeats = 1;
};

// Calls an operator that gives one tensor without boxing its arguments. With `keys`, it goes
// straight to the kernel for those. An in-place operator gives an undefined tensor.
using Lane = at::Tensor (*)(const Operator& op, const Value* args, size_t count,
                            c10::DispatchKeySet keys);

// Gets an operator's result on ordinary CPU tensors by a cheaper way through libtorch's kernels. It
// gives an undefined tensor for a call that must take the usual way.
using Bypass = at::Tensor (*)(const Operator& op, std::span<const Value> args, bool is_recorded);

constexpr size_t kMostLaneParameters = 16;

struct Operator : torch::CustomClassHolder {
  explicit Operator(c10::FunctionSchema schema) : schema(std::move(schema)) {}

  c10::FunctionSchema schema;
  std::vector<Parameter> parameters;
  std::vector<Parameter> results;
  // Set for ATen's operators only. Any other can be unregistered, so each call finds it anew.
  std::optional<c10::OperatorHandle> handle;
  BuiltinFunction builtin = nullptr;
  Bypass bypass = nullptr;
  Lane lane = nullptr;
  // For each of a lane's parameters, its default as the core would send it.
  std::array<Value, kMostLaneParameters> lane_defaults{};
  // The integers that those defaults point to.
  std::vector<std::vector<int64_t>> default_lists;
  // For each of a lane's parameters, a bit for each Tag that it can read.
  std::array<uint32_t, kMostLaneParameters> lane_tags{};
  // The dispatch keys that do nothing for this operator when no argument needs a gradient.
  c10::DispatchKeySet idle_keys;
  // The keys that the dispatcher would arrive at for ordinary CPU tensors, or none if not certain.
  c10::DispatchKeySet cpu_keys;
  // Whether it skips ADInplaceOrView too while nothing is recorded; see `Table::find`.
  bool is_untracked = false;
  // Whether a number as its second operand may be replaced by a tensor of the first one's dtype.
  bool takes_number_in_any_dtype = false;
  bool writes = false;
  bool pointwise = false;
};

// Sets `lane` and what goes with it, if one fits.
void choose_lane(Operator& op);

// Sets `bypass` and `takes_number_in_any_dtype`, where they apply.
void choose_bypass(Operator& op);

// The second of `args` as a tensor of the first one's dtype, if it is a real number and the first
// is of float32 or float64. Otherwise the result is undefined.
at::Tensor number_as_tensor(std::span<const Value> args);

}  // namespace tensorx
