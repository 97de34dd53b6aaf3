// Runs or traces a user's kernel. The core checks the arguments and knows the results' shapes.
#include <ATen/EmptyTensor.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_permuted.h>
#include <c10/core/DeviceGuard.h>
#include <c10/core/GradMode.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <c10/util/SmallVector.h>

#include <bit>

#include "assumed/cuda.h"
#include "builtins/defined_operator.h"
#include "callback_scope.h"
#include "failure.h"
#include "tensors.h"

namespace tensorx {
namespace {

// The dims of a tensor of this rank, last first.
at::DimVector reversed_dims(size_t rank) {
  at::DimVector dims;
  while (rank != 0) dims.push_back(static_cast<int64_t>(--rank));
  return dims;
}

// One call, whose arguments are the top of the stack.
class KernelRun {
 public:
  KernelRun(const Kernel& kernel, const c10::FunctionSchema& schema, Stack& stack)
      : kernel_(kernel),
        schema_(schema),
        stack_(stack),
        first_(stack.size() - schema.arguments().size()) {
    // The values point into it.
    tensors_.reserve(schema.arguments().size() + schema.returns().size());
  }

  void compute() {
    for (size_t i = first_; i < stack_.size(); ++i) {
      if (stack_[i].isTensor()) put_in_order(stack_[i]);
      add(stack_[i]);
    }
    ask(kernel_.outline, nullptr);
    c10::OptionalDeviceGuard on_device;
    void* stream = nullptr;
    if (device_->is_cuda()) {
      on_device.reset_device(*device_);
      const c10::impl::VirtualGuardImpl cuda(c10::kCUDA);
      stream = reinterpret_cast<void*>(cuda_handle_of(cuda.getStream(*device_)));
    }
    for (const Outline& result : results_) {
      stack_.emplace_back(allocate(result));
      add(stack_.back());
    }
    lend_memory();
    ask(kernel_.run, stream);
    drop_arguments();
  }

  void trace() {
    // The descriptions point into its items, which never move.
    std::vector<std::vector<int64_t>> shapes;
    shapes.reserve(schema_.arguments().size());
    for (size_t i = first_; i < stack_.size(); ++i) {
      if (!stack_[i].isTensor()) {
        // Reading a symbolic number would make the trace valid only for its present value.
        add(kernel_.needs_numbers ? stack_[i] : c10::IValue(0));
        continue;
      }
      const at::Tensor& tensor = stack_[i].toTensor();
      auto& shape = shapes.emplace_back();
      for (const c10::SymInt& extent : tensor.sym_sizes()) shape.push_back(token_of(extent));
      add_outline(tensor, shape);
    }
    ask(kernel_.outline, nullptr);
    for (const Equality& equal : equalities_) {
      if (!extent_of(equal.a).sym_eq(extent_of(equal.b)).expect_true(__FILE__, __LINE__))
        throw Failure(Fault::Argument, equal.otherwise);
    }
    for (const Outline& result : results_) {
      std::vector<c10::SymInt> shape;
      for (const int64_t token : result.shape) shape.push_back(extent_of(token));
      const auto options = at::dtype(scalar_type_of(result.code, result.bits)).device(c10::kMeta);
      stack_.emplace_back(kernel_.column_major ? at::empty_permuted_symint(
                                                     shape, reversed_dims(shape.size()), options)
                                               : at::empty_symint(shape, options));
    }
    drop_arguments();
  }

 private:
  struct Outline {
    at::DimVector shape;
    uint8_t code, bits;
    int32_t device_type, device_id;
  };

  struct Equality {
    int64_t a, b;
    std::string otherwise;
  };

  [[noreturn, gnu::cold]] void refuse(const std::string& what) const {
    throw Failure(Fault::Unsupported, c10::str("the operator ", schema_.name(), " has no ", what));
  }

  void put_in_order(c10::IValue& argument) const {
    const at::Tensor& tensor = argument.toTensor();
    if (!tensor.is_cpu() && !tensor.is_cuda()) refuse("kernel for " + tensor.device().str());
    if (!tensor.key_set().has(c10::DispatchKey::Dense) || !tensor.has_storage())
      refuse("kernel for sparse, nested or quantized tensors; pass dense ones");
    if (kernel_.row_major && !tensor.is_contiguous()) {
      argument = tensor.contiguous();
    } else if (kernel_.column_major) {
      const at::DimVector dims = reversed_dims(tensor.sizes().size());
      argument = tensor.permute(dims).contiguous().permute(dims);
    }
  }

  at::Tensor allocate(const Outline& result) const {
    const c10::ScalarType type = scalar_type_of(result.code, result.bits);
    const c10::Device device =
        result.device_type == 0 ? *device_ : device_of(result.device_type, result.device_id);
    if (device.is_cpu() && !kernel_.column_major) return at::detail::empty_cpu(result.shape, type);
    const auto options = at::dtype(type).device(device);
    return kernel_.column_major
               ? at::empty_permuted(result.shape, reversed_dims(result.shape.size()), options)
               : at::empty(result.shape, options);
  }

  // Unlike `describe`, this leaves the tensor free to change its layout afterwards.
  Description& add_outline(const at::Tensor& tensor, c10::IntArrayRef shape) {
    if (shape.size() > MAX_RANK) refuse(c10::str("kernel for more than ", MAX_RANK, " dimensions"));
    const Value dtype = value_of(tensor.scalar_type());
    tensors_.push_back({});
    Description& added = tensors_.back();
    added.shape = shape.data();
    added.rank = shape.size();
    added.code = static_cast<uint8_t>(dtype.first);
    added.bits = static_cast<uint8_t>(dtype.second);
    values_.push_back({Tag::Tensor, reinterpret_cast<uint64_t>(&added), 0});
    return added;
  }

  void add_tensor(const at::Tensor& tensor) {
    Description& added = add_outline(tensor, tensor.sizes());
    const Value device = value_of(tensor.device());
    added.strides = tensor.strides().data();
    added.numel = tensor.numel();
    added.data = const_cast<void*>(tensor.const_data_ptr());
    added.device_type = static_cast<int32_t>(device.first);
    added.device_id = static_cast<int32_t>(device.second);
    if (added.data == nullptr && added.numel != 0) refuse("kernel for a tensor with no memory");
    if (!device_) device_ = tensor.device();
  }

  void add(const c10::IValue& value) {
    const auto bits = [](double real) { return std::bit_cast<uint64_t>(real); };
    if (value.isTensor()) return add_tensor(value.toTensor());
    if (value.isString()) {
      const std::string& text = value.toStringRef();
      return values_.push_back({Tag::Str, reinterpret_cast<uint64_t>(text.data()), text.size()});
    }
    const c10::Scalar number = value.toScalar();
    if (number.isBoolean()) return values_.push_back({Tag::Bool, number.toBool(), 0});
    if (number.isIntegral(false))
      return values_.push_back({Tag::Int, static_cast<uint64_t>(number.toLong()), 0});
    if (!number.isComplex()) return values_.push_back({Tag::Double, bits(number.toDouble()), 0});
    const auto complex = number.toComplexDouble();
    values_.push_back({Tag::Complex, bits(complex.real()), bits(complex.imag())});
  }

  int64_t token_of(const c10::SymInt& extent) {
    if (const auto number = extent.maybe_as_int()) return *number;
    if (kernel_.needs_numbers) return extent.guard_int(__FILE__, __LINE__);
    symbols_.push_back(extent);
    return -static_cast<int64_t>(symbols_.size());
  }

  c10::SymInt extent_of(int64_t token) const {
    return token >= 0 ? c10::SymInt(token) : symbols_.at(static_cast<size_t>(-token - 1));
  }

  c10::StorageImpl& storage_at(size_t index) const {
    return *stack_[first_ + index].toTensor().storage().unsafeGetStorageImpl();
  }

  // Gives each description a reference to its storage.
  void lend_memory() noexcept {
    for (size_t i = 0; i < values_.size(); ++i) {
      if (values_[i].tag != Tag::Tensor) continue;
      auto& tensor = *reinterpret_cast<Description*>(values_[i].first);
      tensor.context = c10::intrusive_ptr<c10::StorageImpl>::reclaim_copy(&storage_at(i)).release();
      tensor.release = [](void* held) {
        c10::intrusive_ptr<c10::StorageImpl>::reclaim(static_cast<c10::StorageImpl*>(held));
      };
    }
  }

  void ask(void (*question)(const void*, const KernelCall*), void* stream) {
    const KernelCall call{
        .args = values_.data(),
        .count = values_.size(),
        .stream = stream,
        .context = this,
        .result =
            [](void* run, const Description* tensor) {
              static_cast<KernelRun*>(run)->results_.push_back(
                  {at::DimVector(tensor->shape, tensor->shape + tensor->rank), tensor->code,
                   tensor->bits, tensor->device_type, tensor->device_id});
            },
        .equal =
            [](void* run, int64_t a, int64_t b, const uint8_t* text, size_t length) {
              static_cast<KernelRun*>(run)->equalities_.push_back({a, b, {text, text + length}});
            },
        .kept =
            [](void* run, size_t index) {
              static_cast<KernelRun*>(run)->storage_at(index).set_resizable(false);
            },
        .fail =
            [](void* context, void* error, const uint8_t* text, size_t length) {
              auto& run = *static_cast<KernelRun*>(context);
              run.error_.emplace(error, run.kernel_.release_error,
                                 std::string(text, text + length));
            },
    };
    if (question == kernel_.outline && !kernel_.needs_numbers) {
      question(kernel_.context, &call);
    } else {
      const c10::AutoGradMode no_recording(false);
      const CallbackScope callers_state;
      question(kernel_.context, &call);
    }
    if (error_) throw *error_;
  }

  void drop_arguments() {
    const auto first = stack_.begin() + static_cast<ptrdiff_t>(first_);
    stack_.erase(first, first + static_cast<ptrdiff_t>(schema_.arguments().size()));
  }

  const Kernel& kernel_;
  const c10::FunctionSchema& schema_;
  Stack& stack_;
  size_t first_;
  // The first tensor's.
  std::optional<c10::Device> device_;
  c10::SmallVector<Value, 8> values_;
  c10::SmallVector<Description, 8> tensors_;
  c10::SmallVector<Outline, 2> results_;
  std::vector<c10::SymInt> symbols_;
  std::vector<Equality> equalities_;
  std::optional<Raised> error_;
};

struct Computing final : c10::OperatorKernel {
  Computing(const Kernel& kernel, bool traces) : kernel(kernel), traces(traces) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet, Stack* stack) {
    KernelRun run(kernel, op.schema(), *stack);
    if (traces) {
      run.trace();
    } else {
      run.compute();
    }
  }

  Kernel kernel;
  bool traces;
};

}  // namespace

c10::KernelFunction computing_kernel(const Kernel& kernel, bool traces) {
  return c10::KernelFunction::makeFromBoxedFunctor(std::make_unique<Computing>(kernel, traces));
}

}  // namespace tensorx
