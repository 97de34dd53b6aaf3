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
  // These two make the call run again, with scratch results or on a copy.
  FixedLayout,
  ReadOnly,
  // The cause has ended: a backtrace or general advice follows.
  Tail,
  // The cause begins: a kernel's whole source comes before.
  AfterSource,
};

// Whether `text` has one of the phrases with that meaning, other than one that an echo holds.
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
