// Reads and replaces a tensor's gradient, which libtorch does not guard against other threads.
#include <mutex>

#include "assumed/graph.h"
#include "failure.h"
#include "operator.h"

namespace tensorx {
namespace {

// Excludes every other user of one tensor's gradient, and nobody else. A backward pass writes a
// leaf's gradient under its accumulator's mutex, and a retained one through `retain_grad` below.
class GradLock {
 public:
  explicit GradLock(const at::Tensor& tensor) {
    // A view that was made with recording off is such a leaf too, but has no accumulator.
    if (tensor.requires_grad() && tensor.is_leaf())
      accumulator_ = ag::impl::grad_accumulator(tensor);
    lock_ = std::unique_lock(accumulator_ ? NodeMutex::of(*accumulator_) : shared_);
    grad_ = &grad_slot(tensor);
  }

  at::Tensor& grad() const { return *grad_; }

 private:
  // Held only to copy or swap a pointer, so sharing it makes no backward pass wait for another.
  static inline std::mutex shared_;
  NodePointer accumulator_;
  std::unique_lock<std::mutex> lock_;
  at::Tensor* grad_;
};

at::Tensor read_grad(const at::Tensor& tensor) { return GradLock(tensor).grad(); }

// Returns the old gradient, so that its deleter runs after the lock is gone.
at::Tensor replace_grad(const at::Tensor& tensor, at::Tensor grad) {
  std::swap(GradLock(tensor).grad(), grad);
  return grad;
}

void accumulate_retained(const at::Tensor& tensor, const at::Tensor& addend) {
  for (;;) {
    const at::Tensor old = read_grad(tensor);
    at::Tensor sum = old.defined() ? old.add(addend) : addend.clone(at::MemoryFormat::Contiguous);
    const GradLock lock(tensor);
    if (lock.grad().is_same(old)) {
      std::swap(lock.grad(), sum);
      return;
    }
  }
}

const Builtin kGrad("grad", [](Stack& stack) { stack[0] = read_grad(stack[0].toTensor()); });

const Builtin kSetGrad("set_grad", [](Stack& stack) {
  replace_grad(stack[0].toTensor(),
               stack[1].isNone() ? at::Tensor() : stack[1].toTensor().detach());
  stack.clear();
});

const Builtin kRetainGrad("retain_grad", [](Stack& stack) {
  const at::Tensor tensor = stack[0].toTensor();
  stack.clear();
  if (!tensor.requires_grad())
    throw Failure(Fault::Argument, "the tensor does not require a gradient");
  if (!tensor.grad_fn()) return;
  const c10::weak_intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl> weak(
      tensor.getIntrusivePtr());
  const GradLock lock(tensor);
  if (tensor.retains_grad()) return;
  // libtorch's own hook follows the tensor through in-place operators, but takes no lock.
  tensor.retain_grad();
  retaining_hook(tensor) = [weak](const at::TensorBase& grad) {
    const at::Tensor alive(weak.lock());
    if (alive.defined() && grad.defined()) accumulate_retained(alive, at::Tensor(grad));
    return at::TensorBase();
  };
});

}  // namespace
}  // namespace tensorx
