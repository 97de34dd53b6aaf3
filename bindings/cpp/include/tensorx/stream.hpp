// CUDA streams.
#pragma once

#include <cstdint>
#include <tensorx/tensor.hpp>

namespace tx {

/// A stream of one GPU, borrowed.
class CudaStream {
 public:
  /// A `cudaStream_t`, a `CUstream` or a `TX_STREAM_` value. Keep it alive while it is current, and
  /// while a tensor or graph that was made under it lives.
  explicit CudaStream(tx_stream handle, int32_t index = 0) noexcept
      : handle_(handle != nullptr ? handle : TX_STREAM_LEGACY), index_(index) {}

  /// Where the calling thread's operators queue their work. A PyTorch in the process shares it.
  static CudaStream current(int32_t index = 0) {
    return CudaStream(detail::output_of<tx_stream>(tx_current_cuda_stream, index), index);
  }
  /// The next of the streams that libtorch keeps, as `torch.cuda.Stream()` gives.
  static CudaStream from_pool(int32_t index = 0) {
    return CudaStream(detail::output_of<tx_stream>(tx_cuda_pool_stream, index), index);
  }

  /// What to cast to a `cudaStream_t`.
  tx_stream get() const noexcept { return handle_; }
  int32_t index() const noexcept { return index_; }

  /// Makes the calling thread's operators use it. As in PyTorch, that waits for nothing.
  void make_current() const { check(tx_set_current_cuda_stream(index_, handle_)); }
  /// Makes its later work wait for the work now queued on `producer`, a stream of the same GPU.
  void wait_for(CudaStream producer) const {
    if (producer.index_ != index_) {
      throw Error(TX_ERR_DEVICE, "wait_for: the streams belong to different GPUs");
    }
    check(tx_cuda_stream_wait(index_, handle_, producer.handle_));
  }
  /// Blocks until its work has finished.
  void synchronize() const { check(tx_cuda_stream_synchronize(index_, handle_)); }

  friend bool operator==(CudaStream a, CudaStream b) noexcept {
    return a.handle_ == b.handle_ && a.index_ == b.index_;
  }
  friend bool operator!=(CudaStream a, CudaStream b) noexcept { return !(a == b); }

 private:
  tx_stream handle_;
  int32_t index_;
};

/// Makes a stream current on its GPU, for the calling thread, until the end of the scope.
class CudaStreamGuard {
 public:
  [[nodiscard]] explicit CudaStreamGuard(CudaStream stream)
      : previous_(CudaStream::current(stream.index())) {
    stream.make_current();
  }
  CudaStreamGuard(const CudaStreamGuard&) = delete;
  CudaStreamGuard& operator=(const CudaStreamGuard&) = delete;
  ~CudaStreamGuard() { tx_set_current_cuda_stream(previous_.index(), previous_.get()); }

 private:
  CudaStream previous_;
};

/// Makes later use of `tensor` wait for the work now queued on `stream`, as after `wrap` of memory
/// that a kernel is still filling.
inline void wait_for_stream(const Tensor& tensor, tx_stream stream) {
  check(tx_wait_for_stream(detail::handle_of(tensor), stream));
}

/// Says that `stream` uses `tensor`, so that its memory is not reused before that work has ended.
/// Call it for a tensor that was made on another stream.
inline void record_stream(const Tensor& tensor, tx_stream stream) {
  check(tx_record_stream(detail::handle_of(tensor), stream));
}
inline void record_stream(const Tensor& tensor, CudaStream stream) {
  record_stream(tensor, stream.get());
}

}  // namespace tx
