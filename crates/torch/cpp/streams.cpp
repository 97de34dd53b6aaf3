#include "streams.h"

#include <ATen/core/Tensor.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <array>

#include "assumed/cuda.h"

namespace tensorx {
namespace {

struct Allocations {
  static constexpr c10::StreamId kNone = -1;
  std::atomic<c10::StreamId> first = kNone;
  std::atomic<bool> has_others = false;
};

Allocations& allocations_on(c10::Device device) {
  static constinit std::array<Allocations, 128> all;
  return all.at(static_cast<size_t>(device.index()));
}

void abandon(const c10::Storage& storage) {
  // Foreign memory has no allocator, and still goes back to its owner.
  if (!storage || storage.allocator() == nullptr) return;
  const auto* const pinning = at::detail::getCUDAHooks().getPinnedMemoryAllocator();
  if (storage.device().is_cuda() || storage.allocator() == pinning)
    c10::raw::intrusive_ptr::incref(storage.unsafeGetStorageImpl());
}

}  // namespace

void note_allocation(c10::Device device) {
  Allocations& seen = allocations_on(device);
  const c10::StreamId current = c10::impl::VirtualGuardImpl(c10::kCUDA).getStream(device).id();
  if (current == kPerThreadStream) per_thread_stream_was_current = true;
  c10::StreamId first = seen.first;
  if (first == Allocations::kNone && seen.first.compare_exchange_strong(first, current)) return;
  if (first != current && !seen.has_others) seen.has_others = true;
}

void note_allocation_elsewhere(c10::Device device) { allocations_on(device).has_others = true; }

std::optional<int64_t> only_allocating_stream(c10::Device device) {
  const Allocations& seen = allocations_on(device);
  if (seen.has_others || seen.first == Allocations::kNone) return std::nullopt;
  return cuda_handle_of(c10::Stream(c10::Stream::UNSAFE, device, seen.first));
}

void abandon_cuda_memory(const c10::TensorImpl& tensor) {
  abandon(tensor.unsafe_storage());
  if (const at::Tensor& gradient = tensor.grad(); gradient.defined())
    abandon(gradient.unsafeGetTensorImpl()->unsafe_storage());
}

}  // namespace tensorx
