// How the replay in C++ makes its inputs, and prints each type of result.
#include <complex>
#include <tensorx/tensorx.hpp>
#include <tensorx/weights.hpp>

#include "report.h"

inline tx::Tensor input(std::initializer_list<uint64_t> given, tx::DType carrier, tx::Ints shape,
                        tx::Ints strides, bool read_only, tx::DType dtype) {
  std::vector<uint64_t> words(given);
  void* data = words.data();
  return tx::wrap_owned(std::move(words), data, carrier, shape, strides, tx::Device::cpu(),
                        read_only)
      .to_dtype(dtype);
}

inline tx::Generator& seeded(uint64_t seed) {
  static std::optional<tx::Generator> generator;
  return generator.emplace(seed);
}

inline void print(const tx::Tensor& t) { print_tensor(t.get()); }
inline void print(const std::optional<tx::Tensor>& t) { print_tensor(t ? t->get() : nullptr); }
inline void print(tx::Scalar x) { print_scalar(x); }
inline void print(bool flag) { print_bool(flag); }
inline void print(int64_t number) { print_int(number); }
inline void print(double real) { print_float(real); }

inline void print(const std::vector<tx::Tensor>& list) {
  printf("[");
  for (const tx::Tensor& t : list) printf("%s", &t == list.data() ? "" : ", "), print(t);
  printf("]");
}

template <class... Results>
void print(const std::tuple<Results...>& results) {
  const char* separator = "";
  const auto print_one = [&](const auto& result) {
    printf("%s", std::exchange(separator, ", ")), print(result);
  };
  std::apply([&](const auto&... each) { (print_one(each), ...); }, results);
}
