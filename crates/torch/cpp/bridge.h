// What the Rust half calls. Includes nothing of libtorch, so that one build of cxx's glue serves
// every version, and nothing of cxx, so that the C++ half builds without it.
#pragma once

#include <string>

#include "generated/interface.h"

namespace tensorx {

struct Native;  // a c10::TensorImpl
struct Object;  // a c10::IValue on the heap
struct Opaque;  // for `void`, which cxx lacks
struct Operator;

void initialize() noexcept;
// The schema is a builtin's, and is empty for any other operator.
void find(const char* name, size_t name_length, const char* schema, size_t schema_length,
          bool is_untracked, const Sink* sink);
const Operator* operator_of(const Object* object) noexcept;
void call(const Operator* op, const Value* args, size_t count, const Sink* sink);
void wrap(const Description* tensor, size_t bytes, bool read_only, const Sink* sink);
bool may_overwrite(const Native* target, const Native* other) noexcept;
bool requires_grad(const Native* tensor) noexcept;
const Opaque* data_of(const Native* tensor) noexcept;
bool is_grad_enabled() noexcept;
void set_grad_enabled(bool flag) noexcept;
bool changes_dtypes() noexcept;
void release_tensor(Native* native) noexcept;
void release_object(Object* object) noexcept;
bool is_plain_export(const Opaque* deleter, const Opaque* context) noexcept;
const char* assumption(size_t index) noexcept;
void try_assumption(size_t index);

// The exception being handled, as one byte of Fault and a message with no backtrace.
std::string explain_current_exception();

}  // namespace tensorx

namespace rust::behavior {

template <typename Try, typename Fail>
static void trycatch(Try&& function, Fail&& fail) noexcept {
  try {
    function();
  } catch (...) {
    fail(tensorx::explain_current_exception());
  }
}

}  // namespace rust::behavior
