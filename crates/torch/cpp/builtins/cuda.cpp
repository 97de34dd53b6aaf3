// libtorch's side of CUDA, through its device-neutral interfaces, which need no CUDA header.
// The core has checked each index, and has called cuda_initialize before any builtin below it.
#include "assumed/cuda.h"

#include <ATen/Context.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <mutex>

#include "operator.h"

namespace tensorx {
namespace {

c10::Device cuda_device_at(const c10::IValue& index) {
  return {c10::kCUDA, static_cast<c10::DeviceIndex>(index.toInt())};
}

c10::impl::VirtualGuardImpl cuda_guard() { return c10::impl::VirtualGuardImpl(c10::kCUDA); }

// As CUDART_VERSION, or 0 if this libtorch has no CUDA.
const Builtin kCudaRuntimeVersion("cuda_runtime_version", [](Stack& stack) {
  const auto& hooks = at::detail::getCUDAHooks();
  stack = {int64_t{hooks.isBuilt() && !hooks.hasROCM() ? hooks.versionCUDART() : 0}};
});

const Builtin kSetCudnnBenchmark("set_cudnn_benchmark", [](Stack& stack) {
  at::globalContext().setBenchmarkCuDNN(stack[0].toBool());
  stack.clear();
});

const Builtin kCudaInitialize("cuda_initialize",
                              [](Stack&) { at::globalContext().lazyInitDevice(c10::kCUDA); });

// Bytes in tensors, their peak, bytes reserved, and their peak.
const Builtin kCudaAllocatorBytes("cuda_allocator_bytes", [](Stack& stack) {
  const auto stats = cuda_allocator().getDeviceStats(cuda_device_at(stack[0]).index());
  const auto& active = stats.allocated_bytes[0];
  const auto& reserved = stats.reserved_bytes[0];
  stack = {c10::List<int64_t>({active.current, active.peak, reserved.current, reserved.peak})};
});

const Builtin kCudaResetPeaks("cuda_reset_peaks", [](Stack& stack) {
  cuda_allocator().resetPeakStats(cuda_device_at(stack[0]).index());
  stack.clear();
});

const Builtin kCudaEmptyCache("cuda_empty_cache", [](Stack&) { cuda_allocator().emptyCache(); });

const Builtin kCudaSeed("cuda_seed", [](Stack& stack) {
  at::Generator generator = at::globalContext().defaultGenerator(cuda_device_at(stack[0]));
  const std::lock_guard lock(generator.mutex());
  generator.set_current_seed(static_cast<uint64_t>(stack[1].toInt()));
  stack.clear();
});

const Builtin kCudaDevice("cuda_device", [](Stack& stack) {
  stack = {int64_t{cuda_guard().getDevice().index()}};
});

const Builtin kCudaSetDevice("cuda_set_device", [](Stack& stack) {
  cuda_guard().setDevice(cuda_device_at(stack[0]));
  stack.clear();
});

const Builtin kCudaStream("cuda_stream", [](Stack& stack) {
  stack = {cuda_handle_of(cuda_guard().getStream(cuda_device_at(stack[0])))};
});

const Builtin kCudaPoolStream("cuda_pool_stream", [](Stack& stack) {
  stack = {cuda_handle_of(cuda_guard().getStreamFromGlobalPool(cuda_device_at(stack[0])))};
});

// libtorch's id for a foreign stream is its handle, and 0 for the legacy default stream.
const Builtin kCudaSetStream("cuda_set_stream", [](Stack& stack) {
  cuda_guard().exchangeStream(
      c10::Stream(c10::Stream::UNSAFE, cuda_device_at(stack[0]), stack[1].toInt()));
  stack.clear();
});

}  // namespace
}  // namespace tensorx
