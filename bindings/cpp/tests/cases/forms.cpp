#include "expect.hpp"

CASE(host_optionals_enums_and_defaults_are_native) {
  const tx::Tensor t = floats({1, 2, 3, 4, 5, 6}).reshape({2, 3});
  EXPECT(holds(t.nansum(), {21}) && holds(t.nansum(1), {6, 15}) && holds(t.nansum({0, 1}), {21}));
  EXPECT(t.nansum(std::nullopt, true, tx::float64).dtype() == tx::float64);
  EXPECT(holds(t.nansum(std::optional(Longs{0})), {5, 7, 9}) && holds(t.diagonal(), {1, 5}));
  EXPECT(t.unsqueeze(0).squeeze().ndim() == 2 && t.unsqueeze(0).squeeze(Longs{}).ndim() == 3);
  EXPECT(holds(floats({1, 1, 1, 1}).fft_rfft({}, -1, tx::FftNorm::ortho).real(), {2, 0, 0}));
  EXPECT(holds(floats({-7}).div(2, tx::Rounding::floor), {-4}));
  EXPECT(holds(t[0].pad({1, 1}, tx::PadMode::constant, 9), {9, 1, 2, 3, 9}));
  const auto [distinct, inverse, counts] = longs({7, 3, 7}).unique(true, false, true);
  EXPECT(holds(distinct, {3, 7}) && !inverse && holds(counts.value(), {1, 2}));
  EXPECT_ERROR(TX_ERR_INVALID_ARGUMENT, "`norm`", t.fft_fft({}, -1, tx::FftNorm{9}));
}

CASE(host_a_released_name_takes_numbers_and_further_arguments) {
  const tx::Tensor t = floats({1, 2, 3, 4}).reshape({2, 2});
  EXPECT(holds(t.sum(), {10}) && holds(t.sum(0), {4, 6}) && holds(t.add(1), {2, 3, 4, 5}));
  EXPECT(holds(t.add(t, 2), {3, 6, 9, 12}) && holds(t.add(1, 2), {3, 4, 5, 6}));
  EXPECT(holds(t.clamp(2, 3), {2, 2, 3, 3}) && holds(t.clamp(std::nullopt, 2), {1, 2, 2, 2}));
  EXPECT(holds(tx::where(t > 2, t, 0), {0, 0, 3, 4}) && holds(tx::pow(2, t), {2, 4, 8, 16}));
  const auto [values, indices] = t.max(1);
  EXPECT(holds(values, {2, 4}) && holds(indices, {1, 1}));
  EXPECT(tx::ones({100}).unbind().size() == 100 && t.split({1, 1}, 1).size() == 2);
}

CASE(host_a_generator_is_optional) {
  tx::Generator first(5), second(5);
  const tx::Tensor drawn = tx::zeros({3}).uniform(0, 1, &first);
  EXPECT(drawn.allclose(tx::rand({3}, &second)) && !drawn.allclose(drawn.uniform()));
  const tx::Generator taken = std::move(first);
  EXPECT_ERROR(TX_ERR_INVALID_ARGUMENT, "moved", drawn.uniform(0, 1, &first));
}

CASE(host_indexing_is_numpys) {
  const tx::Tensor t = tx::arange(0, 6).reshape({2, 3});
  EXPECT(holds(t.index({-1, tx::Slice(1)}), {4, 5}));
  EXPECT(holds(t.index({tx::ellipsis, longs({2, 0})}), {2, 0, 5, 3}));
  EXPECT(t.index({tx::new_axis, tx::Slice(), tx::Slice(0, 3, 2)}).shape() == tx::Ints{1, 2, 2});
  t.index_assign({t > 3}, -1).index_assign({0, tx::Slice(0, 2)}, floats({7, 8}));
  EXPECT(holds(t, {7, 8, 2, 3, -1, -1}));
  EXPECT(holds(t.index_put({std::nullopt, longs({0})}, floats({9})), {9, 8, 2, 9, -1, -1}));
  EXPECT_ERROR(TX_ERR_INDEX, "out of range", t.index({2}));
  EXPECT_ERROR(TX_ERR_INDEX, "out of range", t.index({SIZE_MAX}));
}
