// Operators from your own kernels, for `tx::call`, PyTorch and JAX.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <tensorx/typed_view.hpp>
#include <type_traits>
#include <utility>
#include <vector>

namespace tx {

/// How the elements of a kernel's tensors lie in memory. With `any`, inputs come as they are and
/// outputs are row-major. With the others, an input that has another layout is copied.
enum class KernelOrder : int32_t {
  any = TX_ORDER_ANY,
  row_major = TX_ORDER_ROW_MAJOR,
  column_major = TX_ORDER_COLUMN_MAJOR,
};

/// Makes a kernel's parameter from its value. It knows `Tensor`, `TypedView`, numbers, `Scalar` and
/// `std::string`, and kokkos.hpp adds Views. Specialize it for a type of your own.
template <class T>
struct KernelArgument {
  static T from(const tx_value& value) {
    const bool wants_tensor = std::is_same_v<T, Tensor>,
               wants_text = std::is_same_v<T, std::string>;
    if ((value.kind == TX_KIND_TENSOR) != wants_tensor ||
        (value.kind == TX_KIND_STRING) != wants_text) {
      throw Error(TX_ERR_DTYPE, std::string("the kernel takes ") +
                                    (wants_tensor ? "a tensor"
                                     : wants_text ? "a string"
                                                  : "a number") +
                                    " where it is given another type; its parameters must be the "
                                    "schema's arguments and then the outputs");
    }
    if constexpr (std::is_same_v<T, Tensor>) {
      return Tensor::retain(value.tensor);
    } else if constexpr (std::is_same_v<T, std::string>) {
      return static_cast<const char*>(value.pointer);
    } else if constexpr (std::is_same_v<T, Scalar>) {
      return tx_scalar{value.kind, value.integer, value.real, value.imag};
    } else {
      return KernelArgument<Scalar>::from(value).template to<T>();
    }
  }
};

template <class T, size_t Rank>
struct KernelArgument<TypedView<T, Rank>> {
  static TypedView<T, Rank> from(const tx_value& value) {
    return TypedView<T, Rank>(KernelArgument<Tensor>::from(value));
  }
};

/// The stream on which the running CUDA kernel must queue its work: that of its caller.
inline tx_stream kernel_stream() noexcept { return tx_kernel_stream(); }

/// An operator of your own. Give it shapes and a kernel, and then call `define`.
///
/// A kernel is a function with a parameter for each of the schema's arguments, whose tensors are
/// read-only, and then for each output, of which it must write every element. It may run on any
/// thread, and on several at once. What it throws comes out of the operator's call.
class OperatorDefinition {
 public:
  /// `schema` is in PyTorch's syntax, such as "lab::step(Tensor u, Tensor k, float dt) -> Tensor".
  explicit OperatorDefinition(std::string schema) : schema_(std::move(schema)) {}

  /// The whole shapes of the tensor arguments and of the results, such as "(n,m),(m)->(n)".
  OperatorDefinition& shapes(std::string signature) { return set(shapes_, std::move(signature)); }
  /// For shapes that a signature cannot state: `shape(arguments, index)` gives that of one result.
  /// It gets the arguments as a `tx_shape_fn` does.
  OperatorDefinition& shape_fn(std::function<std::vector<int64_t>(Span<tx_value>, size_t)> shape) {
    return set(callbacks_.shape, std::move(shape));
  }
  /// The dtype of every tensor, such as "float64", or of each, such as "*,int64->*".
  OperatorDefinition& dtypes(std::string names) { return set(dtypes_, std::move(names)); }
  /// The device of each result, such as "*,cpu".
  OperatorDefinition& result_devices(std::string names) { return set(devices_, std::move(names)); }
  OperatorDefinition& order(KernelOrder needed) { return set(order_, needed); }
  /// Says that a kernel may keep one of its tensors after it returns. Under JAX it then gets
  /// copies.
  OperatorDefinition& keeps_tensors() { return set(keeps_tensors_, true); }

  template <class Function>
  OperatorDefinition& kernel(Function function) {
    return set(callbacks_.kernels[0], unpacking(std::function(std::move(function))));
  }
  /// It gets the arguments, the gradient of each result, and then one gradient to fill for each
  /// floating or complex tensor argument.
  template <class Function>
  OperatorDefinition& backward(Function function) {
    return set(callbacks_.kernels[1], unpacking(std::function(std::move(function))));
  }
  template <class Function>
  OperatorDefinition& cuda_kernel(Function function) {
    return set(callbacks_.kernels[2], unpacking(std::function(std::move(function))));
  }
  template <class Function>
  OperatorDefinition& cuda_backward(Function function) {
    return set(callbacks_.kernels[3], unpacking(std::function(std::move(function))));
  }
  /// In place of backward kernels: a defined operator that takes the arguments and the results'
  /// gradients, and gives the arguments' gradients. Its own backward gives the second derivative.
  OperatorDefinition& backward_operator(std::string name) {
    return set(backward_operator_, std::move(name));
  }

  /// Checks the definition, and keeps it for as long as the process lives. It needs no libtorch.
  void define() const {
    detail::check_abi();
    const auto text = [](const std::optional<std::string>& given) {
      return given ? detail::c_string(*given) : nullptr;
    };
    tx_operator_definition definition{};
    definition.size = sizeof definition;
    definition.schema = detail::c_string(schema_);
    definition.shapes = text(shapes_);
    definition.shape_fn = callbacks_.shape ? run_shape_fn : nullptr;
    definition.dtypes = text(dtypes_);
    definition.result_devices = text(devices_);
    definition.kernel = callbacks_.kernels[0] ? run_kernel<0> : nullptr;
    definition.backward = callbacks_.kernels[1] ? run_kernel<1> : nullptr;
    definition.cuda_kernel = callbacks_.kernels[2] ? run_kernel<2> : nullptr;
    definition.cuda_backward = callbacks_.kernels[3] ? run_kernel<3> : nullptr;
    definition.backward_operator = text(backward_operator_);
    definition.order = static_cast<int32_t>(order_);
    definition.keeps_tensors = keeps_tensors_ ? 1 : 0;
    check(tx_define_operator(&definition, detail::destroy<Callbacks>, new Callbacks(callbacks_)));
  }

 private:
  using Kernel = std::function<void(const tx_value*, size_t)>;

  struct Callbacks {
    // The kernel and the backward for the CPU, and then for CUDA.
    std::array<Kernel, 4> kernels;
    std::function<std::vector<int64_t>(Span<tx_value>, size_t)> shape;
  };

  template <class Field, class T>
  OperatorDefinition& set(Field& field, T value) {
    field = std::move(value);
    return *this;
  }

  template <class T>
  static T parameter(const tx_value* values, size_t index, const std::string& name) {
    try {
      return KernelArgument<T>::from(values[index]);
    } catch (const Error& error) {
      throw Error(error.status(),
                  name + ": kernel parameter " + std::to_string(index + 1) + ": " + error.what());
    }
  }

  template <class... Parameters, size_t... Index>
  static void apply(const std::function<void(Parameters...)>& function, const tx_value* values,
                    const std::string& name, std::index_sequence<Index...>) {
    function(parameter<std::decay_t<Parameters>>(values, Index, name)...);
  }

  template <class Result, class... Parameters>
  Kernel unpacking(std::function<Result(Parameters...)> function) const {
    static_assert(std::is_void_v<Result>, "a kernel fills its outputs, and returns nothing");
    return [function = std::move(function), name = schema_.substr(0, schema_.find('('))](
               const tx_value* values, size_t count) {
      if (count != sizeof...(Parameters)) {
        throw Error(TX_ERR_INVALID_ARGUMENT,
                    name + ": the kernel has " + std::to_string(sizeof...(Parameters)) +
                        " parameters, but must take " + std::to_string(count) + " values");
      }
      apply(function, values, name, std::index_sequence_for<Parameters...>());
    };
  }

  template <size_t Index>
  static tx_status run_kernel(void* context, const tx_value* values, size_t count) noexcept {
    return detail::as_callback(
        [&] { static_cast<Callbacks*>(context)->kernels[Index](values, count); });
  }

  static tx_status run_shape_fn(void* context, const tx_value* args, size_t args_count,
                                size_t index, int64_t* buffer, size_t capacity,
                                size_t* count) noexcept {
    return detail::as_callback([&] {
      const std::vector<int64_t> shape =
          static_cast<Callbacks*>(context)->shape(Span<tx_value>(args, args_count), index);
      *count = shape.size();
      for (size_t dim = 0; dim < shape.size() && dim < capacity; dim++) buffer[dim] = shape[dim];
    });
  }

  std::string schema_;
  std::optional<std::string> shapes_, dtypes_, devices_, backward_operator_;
  KernelOrder order_ = KernelOrder::any;
  bool keeps_tensors_ = false;
  Callbacks callbacks_;
};

/// Defines an operator with a signature, a kernel for the CPU and, if given, its backward.
template <class Kernel, class... BackwardKernel>
void define_operator(std::string schema, std::string shapes, Kernel kernel,
                     BackwardKernel... backward) {
  static_assert(sizeof...(backward) <= 1, "give one backward, or none");
  OperatorDefinition definition(std::move(schema));
  (definition.backward(std::move(backward)), ...);
  definition.shapes(std::move(shapes)).kernel(std::move(kernel)).define();
}

}  // namespace tx
