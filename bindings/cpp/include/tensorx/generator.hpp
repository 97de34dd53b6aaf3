// Generators of random numbers, and their state.
#pragma once

#include <cstdint>
#include <memory>
#include <tensorx/tensor.hpp>

namespace tx {

/// A seeded stream of random numbers. It draws what a `torch.Generator` with that seed draws.
class Generator {
 public:
  explicit Generator(uint64_t seed, Device device = Device::cpu()) {
    detail::check_abi();
    handle_.reset(detail::output_of<tx_generator*>(tx_generator_new, seed, device));
  }

  /// The C handle, borrowed; null once moved from.
  tx_generator* get() const noexcept { return handle_.get(); }

  /// Starts the stream again from `seed`.
  void manual_seed(uint64_t seed) { check(tx_generator_manual_seed(get(), seed)); }
  /// The place that the stream has reached, as a tensor of bytes.
  Tensor state() const {
    return Tensor::adopt(detail::output_of<tx_tensor*>(tx_generator_state, get()));
  }
  /// Goes on from a place that `state` gave.
  void set_state(const Tensor& state) {
    check(tx_generator_set_state(get(), detail::handle_of(state)));
  }

 private:
  detail::Owned<tx_generator, tx_generator_release> handle_;
};

/// The state of the default random number generator for `device`, as a tensor of bytes.
inline Tensor get_rng_state(Device device = Device::cpu()) {
  detail::check_abi();
  return Tensor::adopt(detail::output_of<tx_tensor*>(tx_get_rng_state, device));
}

/// Restores that generator to a state from `get_rng_state`.
inline void set_rng_state(const Tensor& state, Device device = Device::cpu()) {
  check(tx_set_rng_state(detail::handle_of(state), device));
}

namespace detail {

/// A null handle means the default generator, so a moved-from `Generator` must not pass for one.
inline tx_generator* handle_of(Generator* generator) {
  if (generator != nullptr && generator->get() == nullptr) {
    throw Error(TX_ERR_INVALID_ARGUMENT, "the tx::Generator was moved from");
  }
  return generator != nullptr ? generator->get() : nullptr;
}

}  // namespace detail

}  // namespace tx
