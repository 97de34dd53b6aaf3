#include "assumed/pooling.h"

#include <cstring>

#include "assumed/conformance.h"

namespace tensorx {

at::Tensor pool_by_channel(const c10::OperatorHandle& pool, std::vector<c10::IValue> arguments) {
  arguments[0] = arguments[0].toTensor().contiguous(c10::MemoryFormat::ChannelsLast);
  pool.callBoxed(arguments);
  return arguments[0].toTensor().clone(c10::MemoryFormat::Contiguous);
}

namespace {

const Assumption kPoolsAgree("a max pool picks the same elements in either layout", [] {
  // Zeros of both signs, among ones and NaN.
  const at::Tensor waves = trial::ones({17 * 36}).cumsum(0).sin();
  const at::Tensor input = waves.round().masked_fill(waves.gt(0.999), NAN).view({1, 17, 6, 6});
  const std::vector<int64_t> one{1, 1}, two{2, 2};
  const std::vector<c10::IValue> arguments{input, two, two, one, one, false};
  const auto pool = c10::Dispatcher::singleton().findSchemaOrThrow("aten::max_pool2d", "");
  const at::Tensor own = pool_by_channel(pool, arguments);
  const at::Tensor usual = trial::run("aten::max_pool2d", "", arguments).toTensor();
  trial::require(own.strides() == usual.strides() &&
                     std::memcmp(own.const_data_ptr(), usual.const_data_ptr(), own.nbytes()) == 0,
                 "it does not");
});

}  // namespace
}  // namespace tensorx
