// What works on the simulated driver with no libtorch in the process.
#include "simulated.h"

enum { MIB = 1 << 20 };

static void devices_are_described(void) {
  tx_cuda_device_info info[2];
  size_t count;
  int32_t percent;
  CHECK(tx_cuda_available() && tx_cuda_device_count() == 2);
  FAILS(tx_cuda_devices(info, 1, &count), TX_ERR_CAPACITY, "must hold 2");
  OK(tx_cuda_devices(info, 2, &count));
  CHECK(count == 2 && info[1].index == 1 && strcmp(info[1].name, "Simulated GPU B") == 0);
  CHECK(info[1].major == 8 && info[1].minor == 6 && info[1].total_memory == 128 * MIB);
  // NVML lists them the other way round.
  CHECK(tx_cuda_utilization(0, &percent) == TX_OK && percent == 37);
  CHECK(tx_cuda_utilization(1, &percent) == TX_OK && percent == 81);
  FAILS(tx_cuda_utilization(-1, &percent), TX_ERR_INDEX, "from 0 to 1");
  FAILS(tx_cuda_utilization(0, NULL), TX_ERR_INVALID_ARGUMENT, "`out` is NULL");
}

static void the_struct_is_filled_up_to_its_size(void) {
  tx_cuda_memory memory = {.size = sizeof memory, .peak_reserved_bytes = -1};
  simulator_occupy(1, 20 * MIB);
  OK(tx_cuda_memory_stats(1, &memory));
  CHECK(memory.used_bytes == (20 + 8) * MIB && memory.total_bytes == 128 * MIB);
  CHECK(memory.active_bytes == 0 && memory.peak_reserved_bytes == 0);

  tx_cuda_memory older = {.size = offsetof(tx_cuda_memory, total_bytes), .total_bytes = -1};
  OK(tx_cuda_memory_stats(1, &older));
  CHECK(older.used_bytes == memory.used_bytes && older.total_bytes == -1);
  tx_cuda_memory newer[2] = {{.size = sizeof newer}, {.size = 5}};
  OK(tx_cuda_memory_stats(1, newer));
  CHECK(newer[0].size == sizeof memory && newer[1].size == 5);
  memory.size = 0;
  FAILS(tx_cuda_memory_stats(1, &memory), TX_ERR_INVALID_ARGUMENT, "sizeof");
}

// A slow kernel writes 2 over 1 on one stream. Gives what a consumer then reads on another.
static float hand_over(bool waits) {
  CUstream producer = new_stream("producer"), consumer = new_stream("consumer");
  void *address = on_gpu(FLOATS(1));
  tx_tensor *source = wrap_vector(address, 1, TX_CUDA(1), NULL), *t, *taken;
  struct DLManagedTensorVersioned *in, *out;
  OK(tx_to_dlpack_on(source, TX_STREAM_NO_WAIT, &in));
  CHECK(!simulator_hold(1, producer, false));
  write_on(producer, address, FLOATS(2));

  simulator_mark("start");
  OK(tx_from_dlpack_on(in, producer, &t));
  OK(tx_to_dlpack_on(t, waits ? consumer : TX_STREAM_NO_WAIT, &out));
  simulator_mark("stop");
  const float value = read_on(consumer, address);
  OK(tx_from_dlpack_on(out, TX_STREAM_NO_WAIT, &taken));
  CHECK(address_of(taken) == address);
  RELEASE(source, t, taken);
  return value;
}

static void a_consumer_waits_for_the_producer(void) { CHECK(hand_over(true) == 2); }

static void with_no_wait_it_reads_stale_values(void) { CHECK(hand_over(false) == 1); }

static void plain_forms_on_the_default_stream_call_no_driver(void) {
  int deleted = 0;
  void *address = on_gpu(FLOATS(1));
  struct DLManagedTensor *legacy;
  simulator_mark("start");
  tx_tensor *t = wrap_vector(address, 1, TX_CUDA(1), &deleted), *back;
  OK(tx_to_dlpack_legacy(t, &legacy));
  OK(tx_from_dlpack_legacy(legacy, &back));
  RELEASE(t, back);
  simulator_mark("stop");
  CHECK(deleted == 1);
}

static void options_and_legacy_structs_take_a_stream(void) {
  const tx_export_options options = {.size = sizeof options, .stream = TX_STREAM_PER_THREAD};
  CUstream producer = new_stream("producer");
  tx_tensor *t = wrap_vector(on_gpu(FLOATS(1)), 1, TX_CUDA(1), NULL), *back;
  struct DLManagedTensor *legacy;
  simulator_mark("start");
  OK(tx_to_dlpack_legacy_with(t, &options, &legacy));
  OK(tx_from_dlpack_legacy_on(legacy, producer, &back));
  simulator_mark("stop");
  RELEASE(t, back);
}

static void a_bad_stream_is_refused_and_the_deleter_runs_once(void) {
  use_gpu(0);
  CUstream of_another_gpu = new_stream("other");
  use_gpu(1);
  const struct {
    tx_stream stream;
    tx_status status;
    const char *words;
  } cases[] = {{(tx_stream)3, TX_ERR_INVALID_ARGUMENT, "3 is not a CUDA stream"},
               {(tx_stream)-2, TX_ERR_INVALID_ARGUMENT, "-2 is not a CUDA stream"},
               {of_another_gpu, TX_ERR_DEVICE, "cannot be used on cuda:1"}};
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    int deleted = 0;
    struct DLManagedTensorVersioned *exported;
    tx_tensor *t = wrap_vector(on_gpu(FLOATS(1)), 1, TX_CUDA(1), &deleted);
    OK(tx_to_dlpack(t, &exported));
    tx_release(t);
    FAILS(tx_from_dlpack_on(exported, cases[i].stream, &t), cases[i].status, cases[i].words);
    CHECK(t == NULL && deleted == 1);
  }
  FAILS(tx_cuda_stream_synchronize(1, TX_STREAM_NO_WAIT), TX_ERR_INVALID_ARGUMENT, "no wait");
  CHECK(simulator_live_events() == 0);
}

static void strided_values_are_fetched_after_the_producer(void) {
  CUstream producer = new_stream("producer");
  float *address = on_gpu(FLOATS(0, 0, 0, 0, 0, 0));
  tx_tensor *t, *host;
  CHECK(!simulator_hold(1, producer, false));
  write_on(producer, address, FLOATS(0, 1, 2, 3, 4, 5));
  OK(tx_wrap(address + 2, (int64_t[]){2, 2}, (int64_t[]){3, -2}, 2, TX_FLOAT32, TX_CUDA(1), true,
             NULL, NULL, &t));
  OK(tx_wait_for_stream(t, producer));
  CHECK(holds(t, FLOATS(2, 0, 5, 3)));
  OK(tx_to_device(t, TX_CPU, &host));
  CHECK(((float *)address_of(host))[2] == 5);
  RELEASE(t, host);
}

// No operator has seen the memory, so only the record makes its deleter wait.
static void a_recorded_stream_delays_the_deleter(void) {
  int deleted = 0;
  CUstream user = new_stream("user");
  tx_tensor *t = wrap_vector(on_gpu(FLOATS(1)), 1, TX_CUDA(1), &deleted), *alias;
  OK(tx_to_read_only(t, &alias));
  FAILS(tx_record_stream(alias, TX_STREAM_NO_WAIT), TX_ERR_INVALID_ARGUMENT, "no wait");
  OK(tx_record_stream(alias, user));
  CHECK(!simulator_hold(1, user, true) && !cuStreamDestroy_v2(user));
  RELEASE(t, alias);
  CHECK(times(&deleted) == 0);
  simulator_release();
  tx_cuda_finish_releases();
  CHECK(times(&deleted) == 1);
}

static void the_host_waits_for_managed_memory(void) {
  CUstream producer = new_stream("producer");
  CUdeviceptr address;
  tx_device device;
  CHECK(!cuMemAllocManaged(&address, sizeof(float), 1));
  CHECK(!simulator_hold(1, producer, false));
  write_on(producer, (void *)address, FLOATS(7));
  CHECK(tx_cuda_locate((void *)address, &device) == TX_OK && device.device_type == 13);
  tx_tensor *t = wrap_vector((void *)address, 1, device, NULL);
  CHECK(!holds(t, FLOATS(7)));
  OK(tx_wait_for_stream(t, producer));
  CHECK(holds(t, FLOATS(7)));
  tx_release(t);
  CHECK(tx_cuda_locate(&device, &device) == TX_OK && device.device_type == 1);
}

int main(void) {
  use_gpu(1);
  RUN_MARKED(devices_are_described);
  RUN_MARKED(the_struct_is_filled_up_to_its_size);
  RUN_MARKED(a_consumer_waits_for_the_producer);
  RUN_MARKED(with_no_wait_it_reads_stale_values);
  RUN_MARKED(plain_forms_on_the_default_stream_call_no_driver);
  RUN_MARKED(options_and_legacy_structs_take_a_stream);
  RUN_MARKED(a_bad_stream_is_refused_and_the_deleter_runs_once);
  RUN_MARKED(strided_values_are_fetched_after_the_producer);
  RUN_MARKED(the_host_waits_for_managed_memory);
  RUN_MARKED(a_recorded_stream_delays_the_deleter);
  OK(tx_cuda_empty_cache());
  CHECK(!is_mapped("libtorch"));
  return 0;
}
