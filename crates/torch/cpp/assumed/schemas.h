// How libtorch reads a schema, and numbers the values of its enums.
#pragma once

#include <c10/core/Layout.h>
#include <c10/core/MemoryFormat.h>
#include <torch/csrc/jit/frontend/function_schema_parser.h>

namespace tensorx {

inline c10::FunctionSchema parse_schema(const std::string& text) {
  return torch::jit::parseSchema(text);
}

// The core passes layouts and memory formats by these numbers.
static_assert(static_cast<int>(c10::Layout::Strided) == 0 &&
              static_cast<int>(c10::Layout::Sparse) == 1 &&
              static_cast<int>(c10::Layout::SparseCsr) == 2 &&
              static_cast<int>(c10::Layout::Mkldnn) == 3 &&
              static_cast<int>(c10::Layout::SparseCsc) == 4 &&
              static_cast<int>(c10::Layout::SparseBsr) == 5 &&
              static_cast<int>(c10::Layout::SparseBsc) == 6);
static_assert(static_cast<int>(c10::MemoryFormat::Contiguous) == 0 &&
              static_cast<int>(c10::MemoryFormat::Preserve) == 1 &&
              static_cast<int>(c10::MemoryFormat::ChannelsLast) == 2 &&
              static_cast<int>(c10::MemoryFormat::ChannelsLast3d) == 3);

}  // namespace tensorx
