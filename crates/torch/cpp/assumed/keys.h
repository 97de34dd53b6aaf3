// The dispatch keys that a call may skip, and the thread's own, read without a library call.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/core/impl/LocalDispatchKeySet.h>

#include <algorithm>

namespace tensorx {

// Both of its words are zero in a thread that nobody has put in a mode.
using ThreadKeys = c10::impl::PODLocalDispatchKeySet;

inline ThreadKeys& thread_keys() { return c10::impl::raw_local_dispatch_key_set; }

// Does what c10's ExcludeDispatchKeyGuard does, but inline, with no call into another library.
class SkipKeys {
 public:
  SkipKeys(ThreadKeys& keys, c10::DispatchKeySet skipped) : keys_(keys), before_(keys.excluded_) {
    keys.set_excluded(keys.excluded() | skipped);
  }
  SkipKeys(const SkipKeys&) = delete;
  SkipKeys& operator=(const SkipKeys&) = delete;
  ~SkipKeys() { keys_.excluded_ = before_; }

 private:
  ThreadKeys& keys_;
  uint64_t before_;
};

// Dense, on the CPU, and with nothing lazy or wrapped about it.
inline bool is_ordinary_cpu(const c10::TensorImpl& impl) {
  using K = c10::DispatchKey;
  constexpr c10::DispatchKeySet kOrdinary(
      {K::CPU, K::ADInplaceOrView, K::AutogradCPU, K::AutocastCPU});
  return impl.key_set() == kOrdinary;
}

// Whether the tensor is marked as negated, conjugated or zero, so that its memory does not hold its
// values.
inline bool is_lazy(const c10::TensorImpl& impl) {
  return impl.is_neg() || impl.is_conj() || impl._is_zerotensor();
}

// The dispatch keys that the operator may skip when nothing needs a gradient. ADInplaceOrView makes
// views share their base's version counter, and raises it on a write. That is how a write to a
// tensor saved for backward is caught. So it is skipped only where libtorch's own autograd kernel
// skips it too: never for a view, a write, or a composite that may hide either.
inline c10::DispatchKeySet idle_keys_of(const c10::OperatorHandle& handle) {
  using K = c10::DispatchKey;
  if (!handle.hasComputedKernelForDispatchKey(K::CPU)) return {};
  const auto aliases = [](const c10::Argument& argument) {
    return argument.alias_info() != nullptr;
  };
  if (handle.hasKernelForDispatchKey(K::CompositeImplicitAutograd) ||
      handle.hasKernelForDispatchKey(K::ADInplaceOrView) ||
      std::ranges::any_of(handle.schema().arguments(), aliases)) {
    return c10::autograd_dispatch_keyset;
  }
  return c10::autograd_dispatch_keyset_with_ADInplaceOrView;
}

inline c10::DispatchKeySet cpu_keys_of(const c10::OperatorHandle& handle,
                                       c10::DispatchKeySet idle_keys) {
  using K = c10::DispatchKey;
  if (idle_keys.empty() || handle.hasKernelForDispatchKey(K::BackendSelect)) return {};
  const c10::DispatchKeySet cpu(K::CPU);
  return handle.hasKernelForDispatchKey(K::ADInplaceOrView) ? cpu.add(K::ADInplaceOrView) : cpu;
}

inline constexpr c10::DispatchKeySet kNoKeys;

// Makes a call skip ADInplaceOrView too. A view that it makes then knows nothing of its base.
inline void untrack(c10::DispatchKeySet& idle_keys, c10::DispatchKeySet& cpu_keys) {
  idle_keys = c10::autograd_dispatch_keyset_with_ADInplaceOrView;
  cpu_keys = cpu_keys.remove(c10::DispatchKey::ADInplaceOrView);
}

}  // namespace tensorx
