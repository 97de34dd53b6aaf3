// A Python extension that makes a Kokkos kernel and its adjoint an operator of PyTorch and of JAX.
// It does not link libtorch. With a CUDA build of Kokkos it takes CUDA tensors.
#include <Kokkos_Core.hpp>

using Field = Kokkos::View<double**>;
using Input = Kokkos::View<const double**, Kokkos::LayoutStride>;
using Coefficient = Kokkos::View<const double>;

// On a periodic grid.
KOKKOS_INLINE_FUNCTION double laplacian(const Input& u, size_t i, size_t j) {
  const size_t rows = u.extent(0), columns = u.extent(1);
  return u((i + 1) % rows, j) + u((i + rows - 1) % rows, j) + u(i, (j + 1) % columns) +
         u(i, (j + columns - 1) % columns) - 4 * u(i, j);
}

// One explicit step of the heat equation. It knows nothing of tensorx.
void step(const Input& u, const Coefficient& k, double dt, const Field& next) {
  Kokkos::parallel_for(
      "step", u.size(), KOKKOS_LAMBDA(size_t cell) {
        const size_t i = cell / u.extent(1), j = cell % u.extent(1);
        next(i, j) = u(i, j) + dt * k() * laplacian(u, i, j);
      });
}

// The gradients of `u` and `k`, from that of `next`. The step is its own transpose.
void step_adjoint(const Input& u, const Coefficient& k, double dt, const Input& d_next,
                  const Field& d_u, const Kokkos::View<double>& d_k) {
  step(d_next, k, dt, d_u);
  Kokkos::parallel_reduce(
      "step_adjoint", u.size(),
      KOKKOS_LAMBDA(size_t cell, double& sum) {
        const size_t i = cell / u.extent(1), j = cell % u.extent(1);
        sum += dt * d_next(i, j) * laplacian(u, i, j);
      },
      d_k);
}

// The same step into a new View, which PyTorch will own and free.
Field diffuse(const Input& u, double rate) {
  const Field next("diffused", u.extent(0), u.extent(1));
  const Kokkos::View<double> k("coefficient");
  Kokkos::deep_copy(k, rate);
  step(u, k, 1, next);
  Kokkos::fence();
  return next;
}

// The glue.
#include <tensorx/kokkos.hpp>
#include <tensorx/pybind11.hpp>

PYBIND11_MODULE(heat, module) {
  tx::kokkos::initialize();
  tx::python::translate_errors(module);
  tx::kokkos::define_operator("heat::step(Tensor u, Tensor k, float dt) -> Tensor",
                              "(n,m),()->(n,m)", step, step_adjoint);
  module.def("diffuse", [](const tx::Tensor& u, double rate) -> tx::python::TorchTensor {
    const Input view = tx::kokkos::to_view<const double**, Kokkos::LayoutStride>(u);
    return tx::kokkos::to_tensor(diffuse(view, rate));
  });
}
