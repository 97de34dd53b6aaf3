// Runs an operator.
#include <c10/core/GradMode.h>
#include <c10/util/ScopeExit.h>

#include "assumed/autocast.h"
#include "assumed/keys.h"
#include "assumed/modes.h"
#include "bridge.h"
#include "failure.h"
#include "layout_guard.h"
#include "operator.h"
#include "team.h"
#include "tensors.h"
#include "values.h"
#include "warnings.h"

namespace tensorx {
namespace {

// What a call's arguments allow.
struct Survey {
  bool needs_gradient = false;
  bool all_ordinary_cpu = true;
  bool any_lazy_or_sparse = false;
  bool fits_lane;

  void add(const Value& tensor) {
    const c10::TensorImpl& impl = *borrow_tensor(tensor.first).unsafeGetTensorImpl();
    needs_gradient |= impl.requires_grad();
    if (is_ordinary_cpu(impl)) [[likely]]
      return;
    all_ordinary_cpu = false;
    any_lazy_or_sparse |= is_lazy(impl) || !impl.key_set().has(c10::DispatchKey::Dense);
  }
};

[[gnu::always_inline]] inline Survey survey(const Operator& op, const Value* args, size_t count,
                                            const Sink& sink) {
  // A lane gives no result for an in-place operator.
  Survey found{.fits_lane = op.lane != nullptr && sink.wants_results != op.writes};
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

// Several kernels assume that an `out=` tensor is contiguous, and write outside one that is not.
bool is_out_with_gaps(const Operator& op, const Stack& stack, size_t index) {
  if (op.pointwise || !is_out_tensor(op, index) || !stack[index].isTensor()) return false;
  const at::Tensor& out = stack[index].toTensor();
  return out.layout() == c10::kStrided && !out.is_contiguous();
}

// Gives the kernel a scratch tensor for each `out=` one for which `scratch_for` makes one. Their
// values are copied over if every shape turns out right.
template <class MakeScratch>
Stack run_through_scratch(const Operator& op, Stack stack, MakeScratch scratch_for) {
  std::vector<std::pair<at::Tensor, at::Tensor>> outs;
  for (size_t i = 0; i < stack.size(); ++i) {
    if ((op.parameters[i].flags & WRITTEN) == 0) continue;
    at::Tensor scratch = scratch_for(stack, i);
    if (!scratch.defined()) continue;
    outs.emplace_back(stack[i].toTensor(), scratch);
    stack[i] = std::move(scratch);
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

Echoes strings_in(const Value* args, size_t count) {
  Echoes strings;
  for (const Value& arg : std::span(args, count)) {
    for (const Value& item : arg.tag == Tag::List ? items_of(arg) : std::span(&arg, 1)) {
      if (item.tag == Tag::Str)
        strings.emplace_back(reinterpret_cast<const char*>(item.first), item.second);
    }
  }
  return strings;
}

Stack run_boxed(const Operator& op, const Value* args, size_t count) {
  Stack stack = stack_of(op, args, count);
  LayoutGuard layouts(op, stack);
  bool has_gaps = false;
  for (size_t i = 0; op.writes && i < stack.size(); ++i) has_gaps |= is_out_with_gaps(op, stack, i);
  try {
    if (has_gaps) {
      stack = run_through_scratch(op, std::move(stack), [&](const Stack& given, size_t i) {
        return is_out_with_gaps(op, given, i) ? given[i].toTensor().contiguous() : at::Tensor();
      });
    } else {
      dispatch(op, stack);
    }
  } catch (const c10::Error& error) {
    if (!hit_fixed_layout(error, strings_in(args, count))) throw;
    layouts.restore();
    // Some kernels reshape an `out=` tensor for a moment, which its lock forbids.
    return run_through_scratch(op, stack_of(op, args, count), [&](const Stack& given, size_t i) {
      if (!is_out_tensor(op, i)) throw layout_failure();
      return given[i].toTensor().new_empty({0});
    });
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
  } catch (const c10::Error& error) {
    throw failure_of(error, strings_in(args, count));
  }
}

[[gnu::always_inline]] inline void run_surveyed(const Operator& op, const Value* args, size_t count,
                                                const Sink& sink, bool fits_lane,
                                                c10::DispatchKeySet lane_keys) {
  if (!fits_lane) return call_boxed(op, args, count, sink);
  at::Tensor result = op.lane(op, args, count, lane_keys);
  if (sink.wants_results) emit_tensor(std::move(result), sink);
}

// Runs with no dispatch key skipped, which lazy and sparse arguments need. A composite operator is
// decomposed under the autograd keys. Without them a lazy argument would first be copied, and what
// should be a view of it would be a view of the copy. And a sparse kernel's writes to its own
// temporaries would count as writes to its argument.
[[gnu::noinline]] void run_with_every_key(const Operator& op, const Value* args, size_t count,
                                          const Sink& sink, bool fits_lane) {
  const SavedTensorHooks hooks(false);
  run_surveyed(op, args, count, sink, fits_lane, kNoKeys);
}

// Returns false, having done nothing, unless the second argument is a number that can be replaced.
bool run_with_number_as_tensor(const Operator& op, const Value* args, size_t count,
                               const Sink& sink);

[[gnu::always_inline]] inline void run(const Operator& op, const Value* args, size_t count,
                                       const Sink& sink, ThreadKeys& keys) {
  const auto [recording, ordinary, special, fits_lane] = survey(op, args, count, sink);
  if (!fits_lane && ordinary && op.takes_number_in_any_dtype &&
      run_with_number_as_tensor(op, args, count, sink)) {
    return;
  }
  if (op.bypass != nullptr && ordinary && sink.wants_results) {
    at::Tensor result = op.bypass(op, {args, count}, recording && c10::GradMode::is_enabled());
    if (result.defined()) return emit_tensor(std::move(result), sink);
  }
  if (recording || special) return run_with_every_key(op, args, count, sink, fits_lane);
  c10::DispatchKeySet skipped = op.idle_keys, reached = ordinary ? op.cpu_keys : kNoKeys;
  if (op.is_untracked && ordinary && !c10::GradMode::is_enabled()) untrack(skipped, reached);
  const SkipKeys skip(keys, skipped);
  run_surveyed(op, args, count, sink, fits_lane, reached);
}

[[gnu::noinline]] bool run_with_number_as_tensor(const Operator& op, const Value* args,
                                                 size_t count, const Sink& sink) {
  const at::Tensor operand = number_as_tensor({args, count});
  if (!operand.defined()) return false;
  c10::SmallVector<Value, 4> replaced(args, args + count);
  replaced[1] = {Tag::Tensor, reinterpret_cast<uint64_t>(operand.unsafeGetTensorImpl()), 0};
  run(op, replaced.data(), count, sink, thread_keys());
  return true;
}

[[gnu::noinline]] void run_without_modes(const Operator& op, const Value* args, size_t count,
                                         const Sink& sink) {
  NoModes plain;
  const auto restore =
      c10::make_scope_exit([outer = std::exchange(this_thread.modes_aside, &plain)] {
        this_thread.modes_aside = outer;
      });
  if (!is_autocasting(this_thread)) return run(op, args, count, sink, thread_keys());
  // A lane may call the CPU kernel directly, which would skip autocast.
  const Autocasting cast(this_thread.autocast);
  const SavedTensorHooks hooks(false);
  call_boxed(op, args, count, sink);
}

}  // namespace

void call(const Operator* op, const Value* args, size_t count, const Sink* sink) {
  if (count > op->parameters.size())
    throw Failure(Fault::Internal, "the core sent too many arguments");
  ThreadState& thread = this_thread;
  const Warnings warnings(*sink, thread);
  const OurTeam team(thread.team);
  ThreadKeys& keys = thread_keys();
  if (any_mode(keys) || is_autocasting(thread)) [[unlikely]]
    return run_without_modes(*op, args, count, *sink);
  run(*op, args, count, *sink, keys);
}

}  // namespace tensorx
