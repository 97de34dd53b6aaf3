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

constexpr size_t kMostLaneParameters = 4;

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
  // A lane cannot read a list's default, so it needs the arguments up to the last list.
  size_t least_lane_count = 0;
  // For each of a lane's parameters, a bit for each Tag that it can read.
  std::array<uint32_t, kMostLaneParameters> lane_tags{};
  // The dispatch keys that do nothing for this operator when no argument needs a gradient.
  c10::DispatchKeySet idle_keys;
  // The keys that the dispatcher would arrive at for ordinary CPU tensors, or none if not certain.
  c10::DispatchKeySet cpu_keys;
  bool writes = false;
  bool pointwise = false;
};

// Sets `lane` and what goes with it, if one fits.
void choose_lane(Operator& op);

// Sets `bypass`, if the operator has one.
void choose_bypass(Operator& op);

}  // namespace tensorx
