// The `simulated_` cases run on the simulated driver of tests/cuda, with its two GPUs.
#include "expect.hpp"

CASE(no_gpu_is_an_answer_and_a_question_about_one_throws) {
  EXPECT(!tx::cuda_available() && tx::cuda_device_count() == 0);
  EXPECT(tx::cuda_devices().empty() && tx::usable_cuda_devices().empty());
  tx::cuda_manual_seed_all(1);
  tx::cuda_empty_cache();
  EXPECT_ERROR(TX_ERR_NO_DRIVER, "", tx::probe_device(tx::Device::cuda()));
  EXPECT_ERROR(TX_ERR_NO_DRIVER, "", tx::cuda_memory_info());
  EXPECT_ERROR(TX_ERR_NO_DRIVER, "", tx::ones({1}, tx::Device::cuda()));
  EXPECT_ERROR(TX_ERR_NO_DRIVER, "", tx::CudaStreamGuard(tx::CudaStream(TX_STREAM_PER_THREAD)));
}

CASE(simulated_gpus_are_described) {
  const std::vector<tx::DeviceInfo> gpus = tx::cuda_devices();
  EXPECT(tx::cuda_available() && tx::cuda_device_count() == 2 && gpus.size() == 2);
  EXPECT(gpus[1].index == 1 && gpus[1].name == "Simulated GPU B");
  EXPECT(gpus[1].total_memory == 128 << 20 && gpus[1].compute_capability == std::pair(8, 6));
  EXPECT(tx::cuda_device_name() == "Simulated GPU A");
  EXPECT(tx::cuda_compute_capability() == std::pair(9, 0) && tx::cuda_utilization(1) == 81);
  EXPECT(tx::cuda_memory_info().total == 256 << 20);
  EXPECT(tx::cuda_memory_stats(1).total_bytes == 128 << 20);
  EXPECT(tx::cuda_locate(&gpus) == tx::Device::cpu());
  EXPECT_ERROR(TX_ERR_INDEX, "", tx::cuda_device_name(2));
}

CASE(simulated_guards_restore_the_device_and_the_stream) {
  const tx::CudaStream before = tx::CudaStream::current(1), side = tx::CudaStream::from_pool(1);
  {
    const tx::CudaDeviceGuard device(1);
    const tx::CudaStreamGuard stream(side);
    EXPECT(tx::current_cuda_device() == 1 && tx::CudaStream::current(1) == side && side != before);
    EXPECT(tx::CudaStream::current(0) == tx::CudaStream(nullptr));
    before.wait_for(side);
    side.synchronize();
  }
  EXPECT(tx::current_cuda_device() == 0 && tx::CudaStream::current(1) == before);
  EXPECT_ERROR(TX_ERR_DEVICE, "different GPUs", side.wait_for(tx::CudaStream::current(0)));
}

CASE(simulated_memory_figures_follow_an_allocation) {
  const int64_t size = 4 << 20;
  tx::Tensor t = tx::call("empty.memory_format", Longs{size / 4}, tx::keyword("device", "cuda:0"));
  EXPECT(tx::cuda_active_bytes() == size && tx::cuda_allocated_bytes() > size);
  EXPECT_ERROR(TX_ERR_DEVICE, "cuda:0", t.typed_view<float, 1>());
  tx::wait_for_stream(t, TX_STREAM_PER_THREAD);
  tx::record_stream(t, tx::CudaStream::from_pool());
  EXPECT_ERROR(TX_ERR_INVALID_ARGUMENT, "no wait", tx::record_stream(t, TX_STREAM_NO_WAIT));
  t.reset();
  tx::cuda_synchronize();
  tx::cuda_empty_cache();
  EXPECT(tx::cuda_active_bytes() == 0 && tx::cuda_allocated_bytes() == 0);
  EXPECT(tx::cuda_peak_active_bytes() == size && tx::cuda_peak_reserved_bytes() > size);
  tx::cuda_reset_peak_stats();
  EXPECT(tx::cuda_peak_active_bytes() == 0);
}
