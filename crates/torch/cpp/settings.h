// What the environment sets, read once as the backend loads.
#pragma once

#include <cstdlib>
#include <string_view>

namespace tensorx {

inline bool is_set_to(const char* variable, std::string_view value) {
  const char* actual = std::getenv(variable);
  return actual != nullptr && actual == value;
}

// Every call is boxed and goes through all its dispatch keys, and each result is described in full.
inline const bool plain_calls = is_set_to("TENSORX_PLAIN_CALLS", "1");

}  // namespace tensorx
