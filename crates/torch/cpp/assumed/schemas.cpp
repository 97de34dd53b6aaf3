#include "assumed/schemas.h"

#include <ATen/core/dispatch/Dispatcher.h>

#include "assumed/conformance.h"

namespace tensorx {
namespace {

const Assumption kSchemasAreRead("a schema tells what is written, and keeps its real types", [] {
  const auto schema = parse_schema("trial::f(Tensor(a!) self, ScalarType? dtype=None) -> ()");
  const auto* alias = schema.arguments().at(0).alias_info();
  trial::require(alias != nullptr && alias->isWrite(), "a write does not show");
  trial::require(schema.arguments().at(1).real_type()->str() == "ScalarType?",
                 "a dtype shows as " + schema.arguments()[1].real_type()->str());
});

const Assumption kTags("tags mark the operators that are pointwise or change a layout", [] {
  const auto has = [](const char* name, at::Tag tag) {
    return c10::Dispatcher::singleton().findSchemaOrThrow(name, "").hasTag(tag);
  };
  trial::require(has("aten::neg_", at::Tag::pointwise), "neg_ is not tagged");
  trial::require(has("aten::t_", at::Tag::inplace_view), "t_ is not tagged");
});

}  // namespace
}  // namespace tensorx
