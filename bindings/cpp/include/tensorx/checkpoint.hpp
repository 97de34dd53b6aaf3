// Computing a function again in the backward pass, in place of keeping its results.
#pragma once

#include <tensorx/autograd.hpp>
#include <type_traits>
#include <utility>
#include <vector>

namespace tx {

/// Returns `function(Span<Tensor> inputs)`, which is a `Tensor` or a vector of at most 1,024,
/// without keeping its intermediate results. The backward pass runs `function` again to get them;
/// see `tx_checkpoint`. So what it captures by reference must live as long as the graph.
template <class Function>
auto checkpoint(TensorList inputs, Function function, bool preserve_rng_state = true) {
  constexpr bool gives_one =
      std::is_base_of_v<Tensor, std::decay_t<std::invoke_result_t<Function&, Span<Tensor>>>>;
  const tx_forward_fn run = [](void* context, tx_tensor* const* given, size_t given_count,
                               tx_tensor** outputs, size_t room) noexcept {
    return detail::as_callback([&] {
      std::vector<Tensor> results = detail::as_list(
          (*static_cast<Function*>(context))(Span<Tensor>(detail::retained(given, given_count))));
      if (results.size() > room) {
        throw Error(TX_ERR_INVALID_ARGUMENT,
                    "checkpoint: the function gave more than 1,024 tensors");
      }
      for (const Tensor& result : results) detail::handle_of(result);
      for (size_t i = 0; i < results.size(); i++) outputs[i] = results[i].release();
    });
  };
  std::vector<Tensor> outputs(gives_one ? 1 : 1024);
  check(tx_checkpoint(run, detail::destroy<Function>, new Function(std::move(function)),
                      inputs.data(), inputs.size(), preserve_rng_state,
                      reinterpret_cast<tx_tensor**>(outputs.data()), outputs.size()));
  if constexpr (gives_one) {
    return Tensor(std::move(outputs.front()));
  } else {
    while (!outputs.empty() && !outputs.back().has_value()) outputs.pop_back();
    return outputs;
  }
}

}  // namespace tx
