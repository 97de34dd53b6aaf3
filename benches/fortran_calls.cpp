// Fortran's `model%run` on plain arrays, beside `tx_program_run` from C on the same memory.
#include "ratio.h"

extern "C" void fortran_load(bool reverse_axes);
extern "C" void fortran_run(const float* x, float* y, const int* x_shape, const int* y_shape);

static void time_one(const tx_program* model, int batch, bool batch_last) {
  constexpr int kPlaces = 1024;
  std::vector<float> x(8 * batch + 16 * kPlaces, 0.5f), y(4 * batch);
  const int64_t shape[] = {batch, 8}, strides[] = {batch_last ? 8 : 1, batch_last ? 1 : batch};
  int x_shape[] = {batch, 8}, y_shape[] = {batch, 4};
  if (batch_last) std::swap(x_shape[0], x_shape[1]), std::swap(y_shape[0], y_shape[1]);
  fortran_load(batch_last);

  const auto wrap = [&] {
    tx_tensor* input;
    ok(tx_wrap(x.data(), shape, strides, 2, TX_FLOAT32, TX_CPU, true, nullptr, nullptr, &input));
    return input;
  };
  const auto run = [&](tx_tensor* input) {
    tx_tensor* output;
    size_t count;
    ok(tx_program_run(model, &input, 1, &output, 1, &count));
    return output;
  };
  const auto ours = [&] { fortran_run(x.data(), y.data(), x_shape, y_shape); };
  const std::string work =
      "model%run, batch " + std::to_string(batch) + (batch_last ? " last" : " first");
  compare(work, "C, from array to array", ours, [&] {
    tx_tensor *input = wrap(), *output = run(input);
    ok(tx_copy_to_data(output, TX_FLOAT32, y.data(), y.size()));
    tx_release(output);
    tx_release(input);
  });
  tx_tensor* kept = wrap();
  compare(work, "tx_program_run alone", ours, [&] { tx_release(run(kept)); });
  // A model keeps the handles of its latest inputs, which does not help here.
  int place = 0;
  const auto moving = [&] {
    place = (place + 1) % kPlaces;
    fortran_run(&x[16 * place], y.data(), x_shape, y_shape);
  };
  compare(work + ", moving", "tx_program_run alone", moving, [&] { tx_release(run(kept)); });
  tx_release(kept);
}

int main() {
  tx_program* model;
  ok(tx_set_num_threads(1));
  ok(tx_program_load("model.pt2", nullptr, TX_CPU, &model));
  for (int batch : {4, 256}) {
    for (bool batch_last : {false, true}) time_one(model, batch, batch_last);
  }
  tx_program_release(model);
}
