// Reuses the memory of the small CPU tensors that our calls make.
#pragma once

namespace tensorx {

// Does nothing if the program has given libtorch an allocator of its own. TENSORX_SMALL_BLOCKS=0
// turns it off, and 1 turns it on under AddressSanitizer too.
void reuse_small_blocks();

// "on", or "off" with the reason.
const char* small_blocks_state();

}  // namespace tensorx
