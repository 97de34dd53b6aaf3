// libtorch's side of CUDA, through its device-neutral interfaces, which need no CUDA header.
// The core has checked each index, and has called cuda_initialize before any builtin below it.
#include "assumed/cuda.h"

#include <ATen/Context.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <mutex>
#include <set>

#include "operator.h"
#include "streams.h"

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

// Returns the address of the flag `cuda_has_ended`. The core sets it directly, because it may need
// to do so in the middle of another call.
const Builtin kCudaInitialize("cuda_initialize", [](Stack& stack) {
  at::globalContext().lazyInitDevice(c10::kCUDA);
  stack = {reinterpret_cast<int64_t>(&cuda_has_ended)};
});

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

// Lists the pool's streams. Taking whole rounds leaves the pool's position unchanged, and the
// second round finds any stream that another thread took during the first.
const Builtin kCudaPoolStreams("cuda_pool_streams", [](Stack& stack) {
  std::set<int64_t> handles;
  for (int priority = 0; priority > -kPoolPriorities; --priority) {
    for (int turn = 0; turn < 2 * kPoolStreams; ++turn)
      handles.insert(cuda_handle_of(cuda_guard().getNewStream(cuda_device_at(stack[0]), priority)));
  }
  stack = {std::vector<int64_t>(handles.begin(), handles.end())};
});

// A storage's memory, which the core frees once the GPU has done the work that is queued.
struct HeldMemory {
  using ReleaseAfterWork = void (*)(int32_t index, size_t bytes, Release free, void* context);

  static void release(void* context) {
    const auto& held = *static_cast<HeldMemory*>(context);
    held.release_after_work(held.memory.device().index(), held.bytes, free, context);
  }

  static void free(void* context) noexcept {
    const std::unique_ptr<HeldMemory> held(static_cast<HeldMemory*>(context));
    try {
      held->memory.get_deleter()(held->memory.release_context());
    } catch (const std::exception&) {
      // The allocator throws once CUDA has failed for good, and then the memory is of no more use.
    }
  }

  ReleaseAfterWork release_after_work;
  size_t bytes;
  at::DataPtr memory;
};

const Builtin kCudaHoldStorage("cuda_hold_storage", [](Stack& stack) {
  static std::mutex mutex;
  const at::Tensor tensor = stack[0].toTensor();
  const auto only_user = stack[1].toOptional<int64_t>();
  const auto release = reinterpret_cast<HeldMemory::ReleaseAfterWork>(stack[2].toInt());
  c10::StorageImpl& storage = *tensor.storage().unsafeGetStorageImpl();
  const std::lock_guard lock(mutex);
  const at::DataPtr& memory = storage.data_ptr();
  const bool is_in_order = only_user && only_user == only_allocating_stream(tensor.device());
  const bool needs_holding = !is_in_order && memory.get_context() != nullptr &&
                             memory.get_deleter() != HeldMemory::release;
  if (needs_holding) {
    auto* const held = new HeldMemory{release, storage.nbytes(), {}};
    held->memory = storage.set_data_ptr({memory.get(), held, HeldMemory::release, memory.device()});
  }
  stack = {needs_holding};
});

}  // namespace
}  // namespace tensorx
