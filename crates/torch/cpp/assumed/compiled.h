// The runner of a package that AOTInductor compiled, from its private header.
#pragma once

#include <torch/csrc/inductor/aoti_runner/model_container_runner.h>

#include "assumed/version.h"

namespace tensorx {

inline void load_weights_file([[maybe_unused]] torch::inductor::AOTIModelContainerRunner& runner,
                              [[maybe_unused]] const std::string& path) {
#if TENSORX_SINCE(10)
  runner.update_constant_buffer_from_blob(path);
#else
  throw lacks("a package with its weights in a file of their own", 10);
#endif
}

}  // namespace tensorx
