// Run on two ranks. Each prints "ok", or what went wrong.
#define TX_MPI_BUCKET_BYTES 40
#include <tensorx/mpi.h>

#include <iostream>

#define EXPECT(...) \
  if (!(__VA_ARGS__)) throw std::logic_error(#__VA_ARGS__)

template <class Call>
bool fails_with(const std::string& words, Call call) try {
  call();
  return false;
} catch (const tx::Error& error) {
  return std::string(error.what()).find(words) != std::string::npos;
}

// Every dtype, and memory that is transposed, has gaps, or is larger than a bucket.
std::vector<tx::Tensor> assorted(int64_t offset) {
  std::vector<tx::Tensor> all;
  for (const tx::DType dtype :
       {tx::float32, tx::float64, tx::bfloat16, tx::float16, tx::complex64, tx::complex128}) {
    const auto grid = [&] {
      return (tx::arange(0, 12, 1) + offset).to_dtype(dtype).reshape({3, 4});
    };
    all.insert(all.end(), {grid().transpose(0, 1), grid().select(1, 1), grid()[0][0]});
  }
  return all;
}

void run(int rank) {
  const auto same = [](const tx::Tensor& a, const tx::Tensor& b) {
    return a.to_vector<std::complex<double>>() == b.to_vector<std::complex<double>>();
  };
  std::vector<tx::Tensor> params = assorted(rank);
  params.push_back(tx::full({2}, rank, tx::int16));
  tx::mpi::broadcast_parameters(params, 1);
  EXPECT(params.back().to_vector<int>() == std::vector<int>{1, 1});
  const auto ones = assorted(1), grads = assorted(4 * rank), means = assorted(3);
  for (size_t i = 0; i < ones.size(); i++) {
    EXPECT(same(params[i], ones[i]));
    params[i].set_grad(grads[i]);
  }
  const tx::Tensor lonely = tx::zeros({1});
  if (rank == 0) lonely.set_grad(tx::full({1}, 8.0));
  params.push_back(lonely);
  tx::mpi::average_gradients(params, rank == 0 ? 1 : 3);
  for (size_t i = 0; i < means.size(); i++) EXPECT(same(grads[i], means[i]));
  EXPECT(lonely.grad()->item<double>() == 2 && !params[means.size()].grad());

  const tx::Tensor own = tx::full({2}, rank), locked = rank ? own.to_read_only() : own;
  EXPECT(fails_with("parameter 1",
                    [&] { tx::mpi::broadcast_parameters({own, tx::zeros({2 + rank})}); }));
  EXPECT(fails_with("parameter 0", [&] {
    tx::mpi::average_gradients({tx::zeros({1}, rank ? tx::float32 : tx::float64)});
  }));
  EXPECT(fails_with("number of",
                    [&] { tx::mpi::broadcast_parameters(std::vector<tx::Tensor>(rank, own)); }));
  EXPECT(fails_with("root", [&] { tx::mpi::broadcast_parameters({own}, rank); }));
  EXPECT(fails_with("root", [&] { tx::mpi::broadcast_parameters({own}, 2); }));
  EXPECT(fails_with("operation", [&] {
    rank ? tx::mpi::broadcast_parameters({own}) : tx::mpi::average_gradients({own});
  }));
  EXPECT(fails_with(rank ? "read-only" : "another rank",
                    [&] { tx::mpi::broadcast_parameters({locked}); }));
  EXPECT(fails_with(rank ? "NULL" : "another rank", [&] {
    tx::mpi::broadcast_parameters(std::vector{rank ? tx::Tensor() : own});
  }));
  EXPECT(own.to_vector<int>() == std::vector<int>{rank, rank});
}

int main(int argc, char** argv) try {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  run(rank);
  std::cout << "ok\n";
  MPI_Finalize();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  MPI_Abort(MPI_COMM_WORLD, 1);
}
