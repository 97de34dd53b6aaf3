// Takes libtorch's warnings, which it would otherwise print.
#pragma once

#include <c10/util/Exception.h>

#include <string>
#include <typeinfo>
#include <vector>

#include "generated/interface.h"
#include "thread_state.h"

namespace tensorx {

// Holds a call's warnings back until it is over, so that no handler runs under a lock of
// libtorch's.
class Warnings {
 public:
  Warnings(const Sink& sink, ThreadState& thread)
      : sink_(sink), thread_(thread), enclosing_(std::exchange(thread_.warnings, this)) {
    if (!thread_.has_our_handler) [[unlikely]]
      install();
  }
  Warnings(const Warnings&) = delete;
  Warnings& operator=(const Warnings&) = delete;
  ~Warnings() {
    thread_.warnings = enclosing_;
    if (borrowed_from_ != nullptr || !texts_.empty()) [[unlikely]]
      finish();
  }

 private:
  // Outside our calls it does what libtorch's default handler does.
  struct Handler : c10::WarningHandler {
    void process(const c10::Warning& warning) override {
      if (this_thread.warnings == nullptr) return c10::WarningHandler::process(warning);
      this_thread.warnings->texts_.push_back(warning.msg());
    }
  };

  // Ours replaces a thread's default handler for good, which saves setting it at each call. Someone
  // else's is put back afterwards.
  [[gnu::cold, gnu::noinline]] void install() {
    static auto* handler = new Handler();
    c10::WarningHandler* outer = c10::WarningUtils::get_warning_handler();
    thread_.has_our_handler = typeid(*outer) == typeid(c10::WarningHandler);
    if (!thread_.has_our_handler) borrowed_from_ = outer;
    c10::WarningUtils::set_warning_handler(handler);
  }

  [[gnu::cold, gnu::noinline]] void finish() {
    if (borrowed_from_ != nullptr) c10::WarningUtils::set_warning_handler(borrowed_from_);
    for (const std::string& text : texts_) {
      const Value warning{Tag::Warning, reinterpret_cast<uint64_t>(text.data()), text.size()};
      sink_.emit(sink_.context, &warning);
    }
  }

  const Sink& sink_;
  ThreadState& thread_;
  Warnings* enclosing_;
  c10::WarningHandler* borrowed_from_ = nullptr;
  std::vector<std::string> texts_;
};

}  // namespace tensorx
