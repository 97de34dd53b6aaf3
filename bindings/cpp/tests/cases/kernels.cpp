#include "expect.hpp"

namespace {

using Read = tx::TypedView<const float, 1>;
using Write = tx::TypedView<float, 1>;

void scale(const Read& x, double factor, const Write& y) {
  for (int64_t i = 0; i < x.shape()[0]; i++) y(i) = x(i) * static_cast<float>(factor);
}

}  // namespace

CASE(host_a_defined_operator_has_its_gradient) {
  tx::define_operator("cpp::scale(Tensor x, float factor) -> Tensor", "(n)->(n)", scale,
                      [](const tx::Tensor&, double factor, const Read& dy, const Write& dx) {
                        scale(dy, factor, dx);
                      });
  const tx::Tensor x = floats({1, 2}).set_requires_grad();
  const tx::Tensor y = tx::call("cpp::scale", x, 3.0);
  y.sum().backward();
  EXPECT(holds(y, {3, 6}) && holds(*x.grad(), {3, 3}));
  EXPECT_ERROR(TX_ERR_DTYPE, "not float32", tx::call("cpp::scale", longs({1}), 3.0));
  EXPECT_ERROR(TX_ERR_DTYPE, "cpp::scale: kernel parameter",
               tx::call("cpp::scale", longs({1}), 3.0));
  EXPECT_ERROR(TX_ERR_INVALID_ARGUMENT, "does not fit (n)", tx::call("cpp::scale", x[0], 3.0));
}

CASE(host_a_kernels_exception_comes_out_of_the_call) {
  tx::OperatorDefinition("cpp::refuse(Tensor x, str why) -> Tensor")
      .shape_fn([](tx::Span<tx_value>, size_t) { return Longs{2}; })
      .kernel([](const tx::Tensor&, const std::string& why, const tx::Tensor& y) {
        throw std::domain_error(why + std::to_string(y.numel()));
      })
      .define();
  std::string caught;
  try {
    (void)tx::call("cpp::refuse", floats({1}), "no");
  } catch (const std::domain_error& error) {
    caught = error.what();
  }
  EXPECT(caught == "no2");
}

CASE(host_a_kernel_whose_parameters_are_not_the_schemas_is_refused) {
  tx::define_operator("cpp::swapped(float factor, Tensor x) -> Tensor", "(n)->(n)", scale);
  EXPECT_ERROR(TX_ERR_DTYPE, "the schema's arguments", tx::call("cpp::swapped", 3.0, floats({1})));
}

CASE(no_libtorch_defining_needs_no_libtorch) {
  const auto define = [] {
    tx::define_operator("cpp::twice(Tensor x, float factor) -> Tensor", "(n)->(n)", scale);
  };
  define();
  EXPECT_ERROR(TX_ERR_INVALID_ARGUMENT, "already defined", define());
}
