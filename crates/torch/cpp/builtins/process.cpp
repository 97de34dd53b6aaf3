// Settings of the whole process, and the list of operators.
#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <pthread.h>

#include <mutex>

#include "bridge.h"
#include "operator.h"
#include "small_blocks.h"

namespace tensorx {
namespace {

const Builtin kManualSeed("manual_seed", [](Stack& stack) {
  at::manual_seed(static_cast<uint64_t>(stack[0].toInt()));
  stack.clear();
});

const Builtin kSetNumThreads("set_num_threads", [](Stack& stack) {
  at::set_num_threads(static_cast<int>(stack[0].toInt()));
  stack.clear();
});

const Builtin kNumThreads("num_threads",
                          [](Stack& stack) { stack = {int64_t{at::get_num_threads()}}; });

const Builtin kOperatorNames("operator_names", [](Stack& stack) {
  auto& dispatcher = c10::Dispatcher::singleton();
  c10::List<std::string> names;
  for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
    if (dispatcher.findSchema(name)) names.push_back(c10::toString(name));
  }
  stack = {std::move(names)};
});

}  // namespace

void initialize() noexcept {
  static std::once_flag once;
  std::call_once(once, [] {
    // A child has none of its parent's OpenMP threads, and would wait for them for ever.
    pthread_atfork(nullptr, nullptr, [] { at::set_num_threads(1); });
    reuse_small_blocks();
  });
}

}  // namespace tensorx
