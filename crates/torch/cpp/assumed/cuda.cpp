#include "assumed/cuda.h"

#include "assumed/conformance.h"

namespace tensorx {
namespace {

#if !TENSORX_SINCE(11)
const Assumption kStreamHandles("libc10_cuda.so, if it is loaded, gives a stream's handle",
                                [] { find_handle_of_stream(); });
#endif

}  // namespace
}  // namespace tensorx
