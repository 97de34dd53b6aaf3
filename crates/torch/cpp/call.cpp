// Runs an operator.
#include "assumed/autocast.h"
#include "assumed/keys.h"
#include "assumed/modes.h"
#include "bridge.h"
#include "failure.h"
#include "layout_guard.h"
#include "operator.h"
#include "tensors.h"
#include "values.h"
#include "warnings.h"

namespace tensorx {
namespace {

// What a call's arguments allow.
struct Survey {
  bool needs_gradient = false;
  bool all_ordinary_cpu = true;
  bool fits_lane;

  void add(const Value& tensor) {
    const c10::TensorImpl& impl = *borrow_tensor(tensor.first).unsafeGetTensorImpl();
    needs_gradient |= impl.requires_grad();
    all_ordinary_cpu &= is_ordinary_cpu(impl);
  }
};

[[gnu::always_inline]] inline Survey survey(const Operator& op, const Value* args, size_t count,
                                            const Sink& sink) {
  // A lane gives no result for an in-place operator.
  Survey found{.fits_lane = op.lane != nullptr && sink.wants_results != op.writes &&
                            count >= op.least_lane_count};
  for (size_t i = 0; i < count; ++i) {
    found.fits_lane &=
        op.lane_tags[i % kMostLaneParameters] >> static_cast<uint32_t>(args[i].tag) & 1;
    if (args[i].tag == Tag::Tensor) {
      found.add(args[i]);
    } else if (args[i].tag == Tag::List) {
      for (const Value& item : items_of(args[i])) {
        if (item.tag == Tag::Tensor) found.add(item);
      }
    }
  }
  return found;
}

Stack stack_of(const Operator& op, const Value* args, size_t count) {
  Stack stack;
  stack.reserve(std::max(op.parameters.size(), op.results.size()));
  for (size_t i = 0; i < op.parameters.size(); ++i)
    stack.push_back(argument_of(op, i, args, count));
  return stack;
}

void dispatch(const Operator& op, Stack& stack) {
  if (op.handle) return op.handle->callBoxed(stack);
  if (op.builtin != nullptr) return op.builtin(stack);
  const auto handle = c10::Dispatcher::singleton().findSchema(op.schema.operator_name());
  if (!handle || handle->schema() != op.schema) {
    throw Failure(Fault::Argument, "it has been unregistered or redefined; look it up again");
  }
  handle->callBoxed(stack);
}

bool is_out_tensor(const Operator& op, size_t index) {
  return op.schema.arguments()[index].is_out() && (op.parameters[index].flags & LIST) == 0;
}

// Some kernels reshape an `out=` tensor for a moment, which its lock forbids. They get scratch
// tensors, whose values are copied over if every shape turns out right.
Stack run_through_scratch(const Operator& op, const Value* args, size_t count) {
  Stack stack = stack_of(op, args, count);
  std::vector<std::pair<at::Tensor, at::Tensor>> outs;
  for (size_t i = 0; i < stack.size(); ++i) {
    if ((op.parameters[i].flags & WRITTEN) == 0) continue;
    if (!is_out_tensor(op, i)) throw layout_failure();
    const at::Tensor out = stack[i].toTensor();
    outs.emplace_back(out, out.new_empty({0}));
    stack[i] = outs.back().second;
  }
  if (outs.empty()) throw layout_failure();
  dispatch(op, stack);
  for (const auto& [out, scratch] : outs) {
    if (out.sizes() != scratch.sizes()) {
      throw Failure(Fault::Unsupported, c10::str("the result has shape ", scratch.sizes(),
                                                 " but the tensor given for it has ", out.sizes(),
                                                 ", and a tensor's shape is fixed for its life"));
    }
  }
  for (const auto& [out, scratch] : outs) {
    out.copy_(scratch);
    for (c10::IValue& result : stack) {
      if (result.isTensor() && result.toTensor().is_same(scratch)) result = out;
    }
  }
  return stack;
}

Stack run_boxed(const Operator& op, const Value* args, size_t count) {
  Stack stack = stack_of(op, args, count);
  LayoutGuard layouts(op, stack);
  try {
    dispatch(op, stack);
  } catch (const c10::Error& error) {
    if (!hit_fixed_layout(error)) throw;
    layouts.restore();
    return run_through_scratch(op, args, count);
  }
  if (layouts.restore()) throw layout_failure();
  return stack;
}

[[gnu::noinline]] void call_boxed(const Operator& op, const Value* args, size_t count,
                                  const Sink& sink) {
  try {
    Stack results = run_boxed(op, args, count);
    for (size_t i = 0; sink.wants_results && i < results.size(); ++i) {
      emit_value(std::move(results[i]), i < op.results.size() ? op.results[i].kind : Kind::Other,
                 sink);
    }
  } catch (const Raised& raised) {
    const Value error{Tag::Raised, reinterpret_cast<uint64_t>(raised.take()), 0};
    sink.emit(sink.context, &error);
  }
}

[[gnu::always_inline]] inline void run(const Operator& op, const Value* args, size_t count,
                                       const Sink& sink, ThreadKeys& keys) {
  const auto [recording, ordinary, fits_lane] = survey(op, args, count, sink);
  const SkipKeys skip(keys, recording ? c10::DispatchKeySet() : op.idle_keys);
  if (!fits_lane) return call_boxed(op, args, count, sink);
  at::Tensor result =
      op.lane(op, args, count, ordinary && !recording ? op.cpu_keys : c10::DispatchKeySet());
  if (sink.wants_results) emit_tensor(std::move(result), sink);
}

inline bool is_autocasting() { return std::bit_cast<uint16_t>(this_thread.autocast) != 0; }

[[gnu::noinline]] void run_without_modes(const Operator& op, const Value* args, size_t count,
                                         const Sink& sink) {
  const NoModes plain;
  if (!is_autocasting()) return run(op, args, count, sink, thread_keys());
  // A lane may go straight to the CPU's kernel, past the one that casts.
  const Autocasting cast(this_thread.autocast);
  call_boxed(op, args, count, sink);
}

}  // namespace

void call(const Operator* op, const Value* args, size_t count, const Sink* sink) {
  if (count > op->parameters.size())
    throw Failure(Fault::Internal, "the core sent too many arguments");
  const Warnings warnings(*sink);
  ThreadKeys& keys = thread_keys();
  if (any_mode(keys) || is_autocasting()) [[unlikely]]
    return run_without_modes(*op, args, count, *sink);
  run(*op, args, count, *sink, keys);
}

}  // namespace tensorx
