#include "assumed/autocast.h"

#include "assumed/conformance.h"
#include "assumed/modes.h"

namespace tensorx {
namespace {

const Assumption kAutocastIsInTheKeys("autocast ends when the thread's keys are restored", [] {
  const at::Tensor square = trial::ones({1, 1});
  {
    const NoModes plain;
    const Autocasting cast({static_cast<int8_t>(c10::kBFloat16), 0});
    trial::require(square.mm(square).scalar_type() == c10::kBFloat16, "it does not start");
  }
  trial::require(square.mm(square).scalar_type() == c10::kFloat, "it goes on");
});

}  // namespace
}  // namespace tensorx
