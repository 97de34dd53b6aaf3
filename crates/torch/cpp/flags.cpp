// Flags of libtorch that a run of a small model reads too often to pay for a call each time.
#include <c10/core/DefaultDtype.h>
#include <c10/core/GradMode.h>

#include "bridge.h"
#include "tensors.h"
#include "thread_state.h"

namespace tensorx {

bool requires_grad(const Native* tensor) noexcept {
  return reinterpret_cast<const c10::TensorImpl*>(tensor)->requires_grad();
}

bool is_grad_enabled() noexcept { return c10::GradMode::is_enabled(); }

void set_grad_enabled(bool flag) noexcept { c10::GradMode::set_enabled(flag); }

bool changes_dtypes() noexcept {
  return is_autocasting(this_thread) || c10::get_default_dtype_as_scalartype() != c10::kFloat;
}

}  // namespace tensorx
