#include "expect.hpp"

CASE(host_a_vector_is_taken_over_in_place) {
  std::vector<double> items{1, 2, 3, 4, 5, 6};
  const double* address = items.data();
  const tx::Tensor t = tx::wrap(std::move(items), {2, 3}, {1, 2});
  EXPECT(t.data<double>() == address && holds(t, {1, 3, 5, 2, 4, 6}));
  EXPECT(floats({}).shape() == tx::Ints{0});
}

CASE(host_a_layout_must_stay_inside_its_vector) {
  EXPECT_ERROR(TX_ERR_INVALID_ARGUMENT, "has 5", tx::wrap(Floats(5), {2, 3}));
  EXPECT_ERROR(TX_ERR_INVALID_ARGUMENT, "has 6", tx::wrap(Floats(6), {2, 3}, {4, 1}));
  EXPECT_ERROR(TX_ERR_INVALID_ARGUMENT, "-1 to 0", tx::wrap(Floats(6), {2}, {-1}));
  EXPECT_ERROR(TX_ERR_INVALID_ARGUMENT, "1 strides", tx::wrap(Floats(6), {2, 3}, {1}));
}

CASE(host_smart_pointers_live_as_long_as_any_view) {
  auto shared = std::shared_ptr<const int32_t[]>(new int32_t[2]{7, 8});
  tx::Tensor view = tx::wrap(shared, {2})[1];
  EXPECT(shared.use_count() == 2 && view.is_read_only() && view.item<int>() == 8);
  view.reset();
  EXPECT(shared.use_count() == 1);
  EXPECT(holds(tx::wrap(std::make_unique<float[]>(2), {2}) + 1, {1, 1}));
  EXPECT(tx::wrap(std::make_unique<bool>(true), {}).item<bool>());
}

CASE(host_a_deleter_runs_once_also_on_failure) {
  int runs = 0;
  float data[2] = {};
  const auto deleter = [&] {
    return [&runs, move_only = std::make_unique<int>()](float*) { runs++; };
  };
  DLManagedTensorVersioned* exported = tx::wrap(data, deleter(), {2}).to_dlpack();
  EXPECT(runs == 0 && tx::from_dlpack(exported).data<float>() == data);
  EXPECT(runs == 1);
  EXPECT_ERROR(TX_ERR_INVALID_ARGUMENT, "", tx::wrap(data, deleter(), {-2}));
  EXPECT_ERROR(TX_ERR_INVALID_ARGUMENT, "strides", tx::wrap(data, deleter(), {2}, {1, 1}));
  EXPECT(runs == 3);
  tx::wrap(static_cast<float*>(nullptr), deleter(), {0});
  EXPECT(runs == 4);
}

CASE(host_data_is_copied_in_and_out) {
  const tx::Tensor t = tx::from_data<int8_t>({0, 2}, {2, 1});
  EXPECT(t.dtype() == tx::int8 && t.to_vector<bool>() == Bools{false, true});
  t.copy_from_data<double>({5, 6});
  EXPECT(holds(tx::from_dlpack(t.to_dlpack_legacy()), {5, 6}));
  EXPECT(holds(tx::from_data(Longs{4}, {}), {4}));
  EXPECT_ERROR(TX_ERR_INVALID_ARGUMENT, "", tx::from_data<float>({1, 2}, {3}));
}

CASE(host_a_typed_view_follows_strides_and_keeps_its_tensor) {
  const auto view = tx::arange(0, 6).reshape({2, 3}).transpose(0, 1).typed_view<float, 2>();
  EXPECT(view(2, 1) == 5 && view.at(1, 0) == 1 && view.shape()[0] == 3);
  EXPECT_ERROR(TX_ERR_INDEX, "dim 1 of size 2", view.at(0, 2));
  EXPECT_ERROR(TX_ERR_INDEX, "position -1", view.at(-1, 0));
  int data[] = {1, 2, 3};
  tx::borrow(data + 2, {3}, {-1}).typed_view<int, 1>()(2) = 9;
  EXPECT(data[0] == 9 && tx::full({}, 4).typed_view<const float, 0>().at() == 4);
}

CASE(host_a_wrong_dtype_rank_device_or_access_throws) {
  const tx::Tensor t = floats({1, 2});
  EXPECT_ERROR(TX_ERR_DTYPE, "float32, not float64", t.typed_view<double, 1>());
  EXPECT_ERROR(TX_ERR_DTYPE, "float32, not int32", t.data<int32_t>());
  EXPECT_ERROR(TX_ERR_INVALID_ARGUMENT, "rank 1, not 2", t.typed_view<float, 2>());
  EXPECT_ERROR(TX_ERR_READ_ONLY, "const", t.to_read_only().typed_view<float, 1>());
  EXPECT_ERROR(TX_ERR_READ_ONLY, "read-only", t.to_read_only() += 1);
  EXPECT(t.to_read_only().typed_view<const float, 1>()(1) == 2);
  const tx::Tensor elsewhere = tx::borrow(t.data<float>(), {2}, {}, tx::Device::cuda(1));
  EXPECT_ERROR(TX_ERR_DEVICE, "cuda:1", elsewhere.typed_view<float, 1>());
  const tx::Tensor askew =
      tx::wrap_owned(t, static_cast<char*>(t.data_ptr()) + 1, tx::float32, {1});
  EXPECT_ERROR(TX_ERR_UNSUPPORTED, "aligned", askew.data<float>());
}

CASE(host_live_bytes_count_what_is_owned_and_a_hook_hears_of_pressure) {
  const uint64_t before = tx::live_bytes();
  float data[8] = {};
  const tx::Tensor borrowed = tx::borrow(data, {8}), owned = tx::wrap(std::vector<float>(4));
  EXPECT(tx::live_bytes() == before + 16);
  std::vector<tx::Device> heard;
  const tx::Hook hook = tx::register_memory_hook([&](tx::Device device, tx::Pressure pressure) {
    if (pressure == tx::Pressure::mild) heard.push_back(device);
    throw std::runtime_error("it is dropped");
  });
  const tx::Tensor large = tx::wrap_owned(1, data, {1 << 25}, {}, tx::Device::cuda(2));
  hook.remove();
  EXPECT(heard == std::vector{tx::Device::cuda(2)});
  EXPECT(tx::live_bytes(tx::Device::cuda(2)) == 1 << 27);
}
