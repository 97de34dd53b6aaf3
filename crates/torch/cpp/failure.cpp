// Sorts libtorch's exceptions into faults. Most are a plain c10::Error, so only the text tells.
#include "failure.h"

#include <c10/util/Exception.h>

#include <string_view>

#include "assumed/phrases.h"
#include "bridge.h"

namespace tensorx {
namespace {

constexpr size_t kLongestMessage = 1000;

template <class T>
bool is(const c10::Error& error) {
  return dynamic_cast<const T*>(&error) != nullptr;
}

Fault fault_of(const c10::Error& error, std::string_view text, const Echoes& echoes) {
  const auto means = [&](Meaning meaning) { return says(text, meaning, echoes); };
  if (is<c10::OutOfMemoryError>(error) || means(Meaning::OutOfMemory)) return Fault::OutOfMemory;
  if (is_accelerator_error(error) || means(Meaning::Device)) return Fault::Device;
  if (is<c10::IndexError>(error) || means(Meaning::Index)) return Fault::Index;
  if (means(Meaning::NoSuchKernel)) return Fault::Unsupported;
  if (is<c10::TypeError>(error) || means(Meaning::DType) || names_a_type(text, echoes))
    return Fault::DType;
  if (is<c10::NotImplementedError>(error)) return Fault::Unsupported;
  return Fault::Argument;
}

// Compiled code and the run-time compiler throw standard exceptions, as does TorchScript.
Fault fault_of_plain(std::string_view text) {
  if (says(text, Meaning::NoKernelForGpu, {})) return Fault::NoKernel;
  if (says(text, Meaning::OutOfMemory, {})) return Fault::OutOfMemory;
  return says(text, Meaning::Device, {}) ? Fault::Device : Fault::Argument;
}

std::string encode(Fault fault, std::string_view text) {
  std::string encoded(1, static_cast<char>(fault));
  encoded.append(without_tail(text).substr(0, kLongestMessage));
  return encoded;
}

}  // namespace

bool hit_fixed_layout(const c10::Error& error, const Echoes& echoes) {
  return says(error.msg(), Meaning::FixedLayout, echoes);
}

Failure failure_of(const c10::Error& error, const Echoes& echoes) {
  const std::string_view text = without_source(error.what_without_backtrace());
  if (says(text, Meaning::ReadOnly, echoes))
    return {Fault::ReadOnly, "it needs to write to a read-only tensor; give it a copy"};
  if (says(text, Meaning::NoKernelForGpu, echoes)) {
    return {Fault::NoKernel,
            "this libtorch has no kernels for this GPU (no kernel image is available); "
            "install a PyTorch built for its compute capability, or use another device"};
  }
  if (hit_fixed_layout(error, echoes)) return layout_failure();
  return {fault_of(error, text, echoes), std::string(text)};
}

Failure layout_failure() {
  return {Fault::Unsupported,
          "it would change the shape, strides or memory of a tensor, and those are fixed for its "
          "life; give it a tensor of the result's shape, or use the form that returns a new one"};
}

std::string explain_current_exception() {
  try {
    throw;
  } catch (const Failure& failure) {
    return encode(failure.fault, failure.what());
  } catch (const c10::Error& error) {
    const Failure failure = failure_of(error, {});
    return encode(failure.fault, failure.what());
  } catch (const std::bad_alloc&) {
    return encode(Fault::OutOfMemory, "out of memory");
  } catch (const std::length_error&) {
    return encode(Fault::OutOfMemory, "the result would not fit in memory");
  } catch (const std::out_of_range& error) {
    return encode(Fault::Index, error.what());
  } catch (const std::exception& error) {
    const std::string_view cause = without_source(error.what());
    return encode(fault_of_plain(cause), cause);
  } catch (...) {
    return encode(Fault::Internal, "libtorch threw something that is not an exception");
  }
}

}  // namespace tensorx
