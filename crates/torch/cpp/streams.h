// What the backend remembers of the CUDA streams that its calls have used.
#pragma once

#include <c10/core/AutogradState.h>
#include <c10/core/Device.h>
#include <c10/core/TensorImpl.h>

#include <atomic>
#include <cstdint>
#include <optional>

namespace tensorx {

// Notes that a result lies in memory from the current stream of the GPU `device`.
void note_allocation(c10::Device device);

// Notes a tensor that PyTorch allocated, on a stream that cannot be known.
void note_allocation_elsewhere(c10::Device device);

// The handle of the one stream that all results on the GPU come from, if there is only one.
std::optional<int64_t> only_allocating_stream(c10::Device device);

// The core sets it once it has seen that a kernel has ended CUDA.
inline std::atomic<bool> cuda_has_ended = false;

// Leaks, on purpose, the memory that libtorch's CUDA allocators gave the tensor and its gradient.
// To free a block that several streams have used they record an event, and end the process if that
// fails.
void abandon_cuda_memory(const c10::TensorImpl& tensor);

inline std::atomic<bool> per_thread_stream_was_current = false;

// Keeps backward passes on the calling thread once the per-thread stream has been used. The engine
// normally runs each step on its forward pass's stream from a thread of its own, and there the same
// handle would mean a different stream.
class BackwardThreads {
 public:
  BackwardThreads()
      : is_changed_(per_thread_stream_was_current &&
                    c10::AutogradState::get_tls_state().get_multithreading_enabled()) {
    if (is_changed_) c10::AutogradState::get_tls_state().set_multithreading_enabled(false);
  }
  BackwardThreads(const BackwardThreads&) = delete;
  ~BackwardThreads() {
    if (is_changed_) c10::AutogradState::get_tls_state().set_multithreading_enabled(true);
  }

 private:
  bool is_changed_;
};

}  // namespace tensorx
