#include "assumed/compiled.h"

#include "assumed/conformance.h"

namespace tensorx {
namespace {

const Assumption kCpuRunner("compiled packages have a runner for the CPU", [] {
  trial::require(torch::inductor::getAOTIModelRunnerRegistry().contains("cpu"),
                 "none is registered");
});

}  // namespace
}  // namespace tensorx
