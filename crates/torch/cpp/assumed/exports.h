// The context of a DLPack struct that libtorch exports begins with the tensor itself.
#pragma once

namespace tensorx {

// Learns the deleter of such structs, for `is_plain_export`. Call it once, as the backend loads.
void recognize_exports() noexcept;

}  // namespace tensorx
