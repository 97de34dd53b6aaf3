// Kokkos Views as tensors and tensors as Views, with no copy. Needs Kokkos 3.4 or later.
#pragma once

#include <Kokkos_Core.hpp>
#include <array>
#include <cstdint>
#include <functional>
#include <mutex>
#include <sstream>
#include <string>
#include <tensorx/kokkos/lifetime.hpp>
#include <tensorx/kokkos/spaces.hpp>
#include <tensorx/tensorx.hpp>
#include <type_traits>

namespace tx {

template <class T>
struct Element<Kokkos::complex<T>> : Element<std::complex<T>> {};

}  // namespace tx

namespace tx::kokkos {

/// What `to_view` gives: `Kokkos::View<DataType, Properties...>`, unmanaged.
template <class DataType, class... Properties>
using UnmanagedView =
    Kokkos::View<DataType, typename Kokkos::View<DataType, Properties...>::array_layout,
                 typename Kokkos::View<DataType, Properties...>::device_type,
                 Kokkos::MemoryTraits<Kokkos::Unmanaged>>;

namespace detail {

[[noreturn]] inline void refuse_strides(const Tensor& tensor, const char* reason) {
  std::ostringstream message;
  message << "to_view: a tensor of shape " << tensor.shape() << " and strides " << tensor.strides()
          << reason;
  throw Error(TX_ERR_INVALID_ARGUMENT, message.str());
}

inline bool is_column_major(const Tensor& tensor) {
  if (tensor.numel() == 0) return true;
  const Ints shape = tensor.shape(), strides = tensor.strides();
  int64_t expected = 1;
  for (size_t dim = 0; dim < shape.size(); dim++) {
    if (shape[dim] != 1 && strides[dim] != expected) return false;
    expected *= shape[dim];
  }
  return true;
}

template <class Layout>
Layout layout_of(const Tensor& tensor) {
  const Ints shape = tensor.shape();
  Layout layout;
  for (size_t dim = 0; dim < shape.size(); dim++) {
    layout.dimension[dim] = static_cast<size_t>(shape[dim]);
  }
  if constexpr (std::is_same_v<Layout, Kokkos::LayoutStride>) {
    const Ints strides = tensor.strides();
    for (size_t dim = 0; dim < shape.size(); dim++) {
      const bool stepped = shape[dim] > 1 && tensor.numel() != 0;
      if (stepped && strides[dim] < 0) {
        refuse_strides(tensor, " runs backwards, which a View cannot; use a copy");
      }
      layout.stride[dim] = strides[dim] < 0 ? 1 : static_cast<size_t>(strides[dim]);
    }
  } else if constexpr (std::is_same_v<Layout, Kokkos::LayoutRight>) {
    if (!tensor.is_contiguous()) {
      refuse_strides(tensor, " is not LayoutRight; ask for LayoutStride, or make it contiguous");
    }
  } else {
    static_assert(std::is_same_v<Layout, Kokkos::LayoutLeft>, "this layout has no strides");
    if (!is_column_major(tensor))
      refuse_strides(tensor, " is not LayoutLeft; ask for LayoutStride");
  }
  return layout;
}

}  // namespace detail

/// A tensor on the View's memory, which keeps a managed View alive. A View of const elements gives
/// a read-only tensor. It fences first, so the kernels that were launched have finished.
template <class DataType, class... Properties>
Tensor to_tensor(const Kokkos::View<DataType, Properties...>& view) {
  using View = Kokkos::View<DataType, Properties...>;
  constexpr size_t rank = View::traits::rank;
  auto lease = detail::Leases::instance().hold(view);
  std::array<int64_t, rank> shape{}, strides{};
  for (size_t dim = 0; dim != rank; dim++) {
    shape[dim] = static_cast<int64_t>(view.extent(dim));
    strides[dim] = static_cast<int64_t>(view.stride(dim));
  }
  Kokkos::fence();
  return wrap_owned(std::move(lease), view.data(), shape, strides,
                    Space<typename View::memory_space>::device());
}

/// An unmanaged View of the tensor's memory, for as long as the tensor lives. The template
/// arguments are those of `Kokkos::View`. Throws unless the dtype, rank, fixed extents, layout and
/// memory space match, and the elements are const or the tensor is writable.
///
/// On a GPU, `stream` is where the View will be used, and waits for the current one. In an
/// operator's kernel that runs on `kernel_stream()`, give `TX_STREAM_NO_WAIT`.
template <class DataType, class... Properties>
UnmanagedView<DataType, Properties...> to_view(const Tensor& tensor, tx_stream stream) {
  using View = UnmanagedView<DataType, Properties...>;
  using MemorySpace = typename View::memory_space;
  constexpr size_t rank = View::traits::rank, dynamic_rank = View::traits::rank_dynamic;
  auto* data = tx::detail::checked_data<typename View::value_type>("to_view", tensor);
  tx::detail::check_rank("to_view", tensor, rank);
  if (!Space<MemorySpace>::reaches(tensor.device())) {
    throw Error(TX_ERR_DEVICE, "to_view: the tensor is on " + tensor.device().name() +
                                   ", but the View's memory space is " + MemorySpace::name());
  }
  for (size_t dim = dynamic_rank; dim != rank; dim++) {
    const size_t fixed = View::static_extent(static_cast<unsigned>(dim));
    if (static_cast<size_t>(tensor.shape()[dim]) != fixed) {
      throw Error(TX_ERR_INVALID_ARGUMENT, "to_view: dim " + std::to_string(dim) + " has size " +
                                               std::to_string(tensor.shape()[dim]) +
                                               ", but the View's is " + std::to_string(fixed));
    }
  }
  const Device device = tensor.device();
  if (device.device_type == Device::cuda().device_type && stream != TX_STREAM_NO_WAIT) {
    CudaStream(stream, device.device_id).wait_for(CudaStream::current(device.device_id));
  }
  return View(data, detail::layout_of<typename View::array_layout>(tensor));
}

/// For Kokkos's default instance, which runs on the legacy default stream or one that waits for it.
template <class DataType, class... Properties>
UnmanagedView<DataType, Properties...> to_view(const Tensor& tensor) {
  return to_view<DataType, Properties...>(tensor, TX_STREAM_LEGACY);
}

/// A View of a temporary would dangle: give the tensor a name.
template <class DataType, class... Properties>
void to_view(const Tensor&& tensor) = delete;
template <class DataType, class... Properties>
void to_view(const Tensor&& tensor, tx_stream stream) = delete;

namespace detail {

/// What a kernel's parameter asks of the operator's definition.
template <class T>
struct Needs {
  static constexpr bool cuda = false, rows = false, columns = false;
};

template <class DataType, class... Properties>
struct Needs<Kokkos::View<DataType, Properties...>> {
  using View = Kokkos::View<DataType, Properties...>;
  using Layout = typename View::array_layout;
  static constexpr bool cuda =
      !Kokkos::SpaceAccessibility<Kokkos::HostSpace, typename View::memory_space>::accessible;
  // With fewer than two dimensions, row-major and column-major are the same.
  static constexpr bool columns =
      std::is_same_v<Layout, Kokkos::LayoutLeft> && size_t{View::traits::rank} > 1;
  static constexpr bool rows = !columns && !std::is_same_v<Layout, Kokkos::LayoutStride> &&
                               size_t{View::traits::rank} > 0 &&
                               std::is_const_v<typename View::value_type>;
};

/// Kokkos's default instance takes work from one thread at a time, and XLA has several.
inline std::recursive_mutex& kernel_mutex() {
  static auto* const mutex = new std::recursive_mutex;
  return *mutex;
}

template <class... Parameters>
void add_kernel(OperatorDefinition& definition, bool is_backward, KernelOrder& order,
                std::function<void(Parameters...)> kernel) {
  if ((Needs<std::decay_t<Parameters>>::columns || ...)) order = KernelOrder::column_major;
  if ((Needs<std::decay_t<Parameters>>::rows || ...) && order == KernelOrder::any)
    order = KernelOrder::row_major;
  const auto fenced = [kernel = std::move(kernel)](Parameters... parameters) {
    const std::lock_guard lock(kernel_mutex());
    if (!Kokkos::is_initialized()) throw Error(TX_ERR_UNSUPPORTED, "Kokkos is not initialized");
    kernel(parameters...);
    Kokkos::fence();
  };
  if ((Needs<std::decay_t<Parameters>>::cuda || ...)) {
    is_backward ? definition.cuda_backward(fenced) : definition.cuda_kernel(fenced);
  } else {
    is_backward ? definition.backward(fenced) : definition.kernel(fenced);
  }
}

}  // namespace detail

/// `tx::define_operator` for kernels that take Views, whose elements are const for an input. Their
/// memory space gives the device, and their layout the order. Each call ends with a fence.
template <class Kernel, class... BackwardKernel>
void define_operator(std::string schema, std::string shapes, Kernel kernel,
                     BackwardKernel... backward) {
  static_assert(sizeof...(backward) <= 1, "give one backward, or none");
  OperatorDefinition definition(std::move(schema));
  KernelOrder order = KernelOrder::any;
  detail::add_kernel(definition, false, order, std::function(std::move(kernel)));
  (detail::add_kernel(definition, true, order, std::function(std::move(backward))), ...);
  definition.shapes(std::move(shapes)).order(order).define();
}

}  // namespace tx::kokkos

template <class DataType, class... Properties>
struct tx::KernelArgument<Kokkos::View<DataType, Properties...>> {
  static Kokkos::View<DataType, Properties...> from(const tx_value& value) {
    const Tensor tensor = KernelArgument<Tensor>::from(value);
    if (const Device device = tensor.device(); device.device_type == Device::cuda().device_type) {
      CudaStream(TX_STREAM_LEGACY, device.device_id)
          .wait_for(CudaStream(kernel_stream(), device.device_id));
    }
    return kokkos::to_view<DataType, Properties...>(tensor);
  }
};
