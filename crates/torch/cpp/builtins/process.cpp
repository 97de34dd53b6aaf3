// Settings of the whole process, and the list of operators.
#include <ATen/Context.h>
#include <ATen/Parallel.h>

#include <mutex>

#include "assumed/exports.h"
#include "bridge.h"
#include "operator.h"
#include "small_blocks.h"
#include "team.h"

namespace tensorx {
namespace {

const Builtin kManualSeed("manual_seed", [](Stack& stack) {
  at::manual_seed(static_cast<uint64_t>(stack[0].toInt()));
  stack.clear();
});

const Builtin kSetNumThreads("set_num_threads", [](Stack& stack) {
  set_thread_count(static_cast<int>(stack[0].toInt()));
  stack.clear();
});

const Builtin kNumThreads("num_threads",
                          [](Stack& stack) { stack = {int64_t{at::get_num_threads()}}; });

const Builtin kSmallBlocks("small_blocks", [](Stack& stack) { stack = {small_blocks_state()}; });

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
    watch_for_forks();
    reuse_small_blocks();
    recognize_exports();
  });
}

}  // namespace tensorx
