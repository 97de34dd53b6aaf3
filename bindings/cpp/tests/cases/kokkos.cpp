#include <dlfcn.h>

#include <tensorx/kokkos.hpp>

#include "expect.hpp"

using Kokkos::LayoutLeft;
using Kokkos::LayoutRight;
using Kokkos::LayoutStride;
using tx::kokkos::to_tensor;
using tx::kokkos::to_view;

namespace {

template <class Layout>
Kokkos::View<float**, Layout> numbered() {
  tx::kokkos::initialize();
  Kokkos::View<float**, Layout> view("numbered", 2, 3);
  for (int i = 0; i < 6; i++) view(i / 3, i % 3) = static_cast<float>(i);
  return view;
}

// It is destroyed after Kokkos has been finalized.
std::shared_ptr<DLManagedTensorVersioned> kept_to_the_end;

template <class... Arguments>
void call_driver(const char* name, Arguments... arguments) {
  void* const function = dlsym(dlopen("libcuda.so.1", RTLD_LAZY), name);
  EXPECT(reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) == 0);
}

}  // namespace

// This Kokkos has no space for a GPU, so this one stands in.
template <>
struct tx::kokkos::Space<Kokkos::AnonymousSpace> {
  static bool reaches(Device other) { return other == Device::cuda(1); }
};

CASE(host_kokkos_views_of_each_layout_become_tensors) {
  const auto left = numbered<LayoutLeft>();
  const tx::Tensor t = to_tensor(left);
  EXPECT(t.data<float>() == left.data() && t.strides() == tx::Ints{1, 2});
  EXPECT(holds(t, {0, 1, 2, 3, 4, 5}) &&
         holds(to_tensor(numbered<LayoutRight>()), {0, 1, 2, 3, 4, 5}));
  EXPECT(holds(to_tensor(Kokkos::subview(left, 1, Kokkos::ALL)), {3, 4, 5}));
  const auto padded = Kokkos::subview(numbered<LayoutRight>(), Kokkos::ALL, std::pair(1, 3));
  EXPECT(holds(to_tensor(padded), {1, 2, 4, 5}));
  EXPECT(to_tensor(Kokkos::View<const float**, LayoutLeft>(left)).is_read_only());
  EXPECT(to_tensor(Kokkos::View<Kokkos::complex<double>>("one")).dtype() == tx::complex128);
  EXPECT(to_tensor(Kokkos::View<float**, LayoutLeft>("none", 0, 3)).shape() == tx::Ints{0, 3});
}

CASE(host_kokkos_memory_lives_as_long_as_the_tensor) {
  const auto view = numbered<LayoutRight>();
  tx::Tensor row = to_tensor(view)[1];
  row *= 2;
  EXPECT(view.use_count() == 2 && view(1, 2) == 10);
  row.reset();
  EXPECT(view.use_count() == 1);
}

CASE(host_kokkos_kernels_write_to_a_tensor) {
  tx::kokkos::initialize();
  const tx::Tensor t = tx::zeros({2, 3}), turned = t.transpose(0, 1), gapped = t.slice(1, 0, 3, 2);
  const auto right = to_view<float* [3], LayoutRight>(t);
  Kokkos::parallel_for(
      "number", 6, KOKKOS_LAMBDA(int i) { right(i / 3, i % 3) = static_cast<float>(i); });
  Kokkos::fence();
  EXPECT(holds(t, {0, 1, 2, 3, 4, 5}) && right.use_count() == 0);
  EXPECT(to_view<float**, LayoutLeft>(turned)(1, 1) == 4);
  EXPECT(to_view<const float**, LayoutStride>(gapped)(1, 1) == 5);
}

CASE(host_kokkos_refuses_a_tensor_that_does_not_match) {
  tx::kokkos::initialize();
  const tx::Tensor t = tx::zeros({2, 3}), turned = t.transpose(0, 1), fixed = t.to_read_only();
  const tx::Tensor reversed = tx::borrow(t.data<float>() + 1, {1, 2}, {1, -1});
  const tx::Tensor elsewhere = tx::borrow(t.data<float>(), {2, 3}, {}, tx::Device::cuda());
  EXPECT_ERROR(TX_ERR_DTYPE, "not float64", to_view<double**>(t));
  EXPECT_ERROR(TX_ERR_INVALID_ARGUMENT, "rank 2, not 1", to_view<float*>(t));
  EXPECT_ERROR(TX_ERR_INVALID_ARGUMENT, "View's is 4", to_view<float* [4]>(t));
  EXPECT_ERROR(TX_ERR_INVALID_ARGUMENT, "not LayoutLeft", to_view<float**, LayoutLeft>(t));
  EXPECT_ERROR(TX_ERR_INVALID_ARGUMENT, "not LayoutRight", to_view<float**, LayoutRight>(turned));
  EXPECT_ERROR(TX_ERR_INVALID_ARGUMENT, "backwards", to_view<float**, LayoutStride>(reversed));
  EXPECT_ERROR(TX_ERR_READ_ONLY, "const", to_view<float**>(fixed));
  EXPECT_ERROR(TX_ERR_DEVICE, "memory space is Host", to_view<float**>(elsewhere));
}

CASE(simulated_kokkos_views_on_the_callers_stream_are_captured) {
  const auto copy = [](const tx::Tensor& x, const tx::Tensor& out) {
    const auto from =
        to_view<const float*, LayoutRight, Kokkos::AnonymousSpace>(x, TX_STREAM_NO_WAIT);
    const auto to = to_view<float*, LayoutRight, Kokkos::AnonymousSpace>(out, tx::kernel_stream());
    call_driver("cuMemcpyAsync", to.data(), from.data(), sizeof(float), tx::kernel_stream());
  };
  tx::OperatorDefinition("views::copy(Tensor x) -> Tensor")
      .shapes("(n)->(n)")
      .cuda_kernel(copy)
      .define();
  const tx::CudaStream side = tx::CudaStream::from_pool(1);
  const tx::CudaDeviceGuard device(1);
  const tx::CudaStreamGuard stream(side);
  tx::Tensor x = floats({1}).to_device(tx::Device::cuda(1));
  (void)tx::call("views::copy", x);
  void* graph = nullptr;
  call_driver("cuStreamBeginCapture_v2", side.get(), 0);
  const tx::Tensor result = tx::call("views::copy", x);
  call_driver("cuStreamEndCapture", side.get(), &graph);
  x.copy_(floats({2}));
  call_driver("cuGraphLaunch", graph, side.get());
  EXPECT(holds(result, {2}));
}

CASE(static_kokkos_export_outlives_main) {
  kept_to_the_end.reset(to_tensor(numbered<LayoutRight>()).to_dlpack(),
                        [](DLManagedTensorVersioned* managed) { tx::from_dlpack(managed); });
}

CASE(finalized_kokkos_leaves_a_tensor_valid) {
  EXPECT_ERROR(TX_ERR_INVALID_ARGUMENT, "not initialized", to_tensor(Kokkos::View<float**>()));
  const tx::Tensor t = to_tensor(numbered<LayoutRight>());
  Kokkos::finalize();
  EXPECT(holds(t, {0, 1, 2, 3, 4, 5}));
}
