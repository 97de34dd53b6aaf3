// libtorch's CUDA allocator and streams, as far as each version offers them without CUDA's headers.
#pragma once

#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/Stream.h>
#include <dlfcn.h>

#include "assumed/version.h"

namespace tensorx {

// The id of a foreign stream is its handle.
inline constexpr c10::StreamId kPerThreadStream = 2;

// The pool hands out its streams in rotation. It has this many for each priority, from 0 down.
inline constexpr int kPoolStreams = 32;
inline constexpr int kPoolPriorities = 4;

#if TENSORX_SINCE(9)
inline c10::DeviceAllocator& cuda_allocator() { return *c10::getDeviceAllocator(c10::kCUDA); }
#else
// The virtual functions of `c10::cuda::CUDACachingAllocator::CUDAAllocator` in 2.7 and 2.8, in
// their order. Its own header needs CUDA's. The numbered ones only hold a place.
struct CudaAllocator : c10::Allocator {
  virtual void unused_1() = 0;
  virtual void unused_2() = 0;
  virtual void unused_3() = 0;
  virtual void unused_4() = 0;
  virtual void unused_5() = 0;
  virtual void unused_6() = 0;
  virtual void unused_7() = 0;
  // In 2.7 this has no parameter. Passing one is harmless, since it travels in two registers.
  virtual void emptyCache(std::pair<uint64_t, uint64_t> pool = {0, 0}) = 0;
  virtual void unused_9() = 0;
  virtual void unused_10() = 0;
  virtual void unused_11() = 0;
  virtual void unused_12() = 0;
  virtual void unused_13() = 0;
  virtual c10::CachingDeviceAllocator::DeviceStats getDeviceStats(c10::DeviceIndex) = 0;
  virtual void unused_15() = 0;
  virtual void resetPeakStats(c10::DeviceIndex) = 0;
};

inline CudaAllocator& cuda_allocator() {
  return static_cast<CudaAllocator&>(*at::detail::getCUDAHooks().getCUDADeviceAllocator());
}
#endif

#if TENSORX_SINCE(11)
inline int64_t cuda_handle_of(c10::Stream stream) {
  return reinterpret_cast<int64_t>(stream.native_handle());
}
#else
// `c10::cuda::CUDAStream::stream`, whose class holds a stream and nothing else.
using HandleOfStream = void* (*)(const c10::Stream*);

// Null if the process has no libc10_cuda.so.
inline HandleOfStream find_handle_of_stream() {
  void* library = dlopen("libc10_cuda.so", RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) return nullptr;
  void* function = dlsym(library, "_ZNK3c104cuda10CUDAStream6streamEv");
  if (function == nullptr) throw lacks("a stream's handle in this build of libtorch", 11);
  return reinterpret_cast<HandleOfStream>(function);
}

// A CUDA stream exists only once libtorch's CUDA library is loaded, so the look-up is never early.
inline int64_t cuda_handle_of(c10::Stream stream) {
  static const HandleOfStream handle_of = find_handle_of_stream();
  if (handle_of == nullptr) throw lacks("a stream's handle in this build of libtorch", 11);
  return reinterpret_cast<int64_t>(handle_of(&stream));
}
#endif

}  // namespace tensorx
