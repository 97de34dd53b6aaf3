// Turns autocast on and off for this thread's calls.
#include "failure.h"
#include "operator.h"
#include "thread_state.h"

namespace tensorx {
namespace {

const Builtin kSetAutocast("set_autocast", [](Stack& stack) {
  if (!stack[1].isNone() && !c10::isFloatingType(stack[1].toScalarType())) {
    throw Failure(Fault::DType, "autocast needs a floating dtype");
  }
  int8_t& type = this_thread.autocast[stack[0].toBool()];
  const int8_t before = std::exchange(type, stack[1].isNone() ? 0 : stack[1].toInt());
  stack = {before == 0 ? c10::IValue() : c10::IValue(static_cast<c10::ScalarType>(before))};
});

}  // namespace
}  // namespace tensorx
