// What libtorch's errors mean. Most are a plain c10::Error, so only the text tells.
#pragma once

#include <c10/util/Exception.h>

#include <string_view>

#include "assumed/version.h"

namespace tensorx {

enum class Meaning {
  OutOfMemory,
  Device,
  Index,
  NoSuchKernel,
  NoKernelForGpu,
  DType,
  // After either of these two errors the call runs again, with scratch results or on a copy.
  FixedLayout,
  ReadOnly,
  // Marks the end of an error's cause. A backtrace or general advice follows.
  Tail,
  // Marks the start of an error's cause, after the whole source of a kernel.
  AfterSource,
};

// Whether `text` contains a phrase with that meaning. A phrase inside one of the `echoes`, the
// call's own string arguments, does not count.
bool says(std::string_view text, Meaning meaning, const Echoes& echoes);

// Whether `text` complains of an element type by its name or its kind. Errors about a dtype are
// worded in too many ways to list.
bool names_a_type(std::string_view text, const Echoes& echoes);

std::string_view without_tail(std::string_view text);

std::string_view without_source(std::string_view text);

// Before 2.8 only the phrase tells.
inline bool is_accelerator_error([[maybe_unused]] const c10::Error& error) {
#if TENSORX_SINCE(8)
  return dynamic_cast<const c10::AcceleratorError*>(&error) != nullptr;
#else
  return false;
#endif
}

}  // namespace tensorx
