// What the backend keeps for each thread, in one block so that a call looks it up once.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

namespace tensorx {

class NoModes;
class Warnings;

// See small_blocks.cpp.
struct SpareBlocks {
  static constexpr size_t kSizes = 47;

  // For each size, a list linked through the blocks' first words.
  std::array<void*, kSizes> first{};
  // How many more blocks of each size may be kept, and how many more bytes of all sizes.
  std::array<uint8_t, kSizes> room{};
  size_t room_in_bytes = 0;
  bool opened = false;
};

// See borrowed_matrix.h.
struct SpareMatrices {
  // The first `count` each hold a reference to a c10::TensorImpl.
  std::array<void*, 12> tensors{};
  uint8_t count = 0;
  uint8_t room = 0;
  bool opened = false;
};

// libtorch's number for the dtype to cast to on the CPU, then on CUDA. 0 stands for no autocast.
using AutocastTypes = std::array<int8_t, 2>;

// How many threads this one's operators use; see team.h.
struct Team {
  // The generation in which this was last worked out. `follows_host_in` is the same if `own_count`
  // is 0.
  unsigned settled_in = 0;
  unsigned follows_host_in = 0;
  // 0 if it is the host's, whatever that becomes.
  int own_count = 0;
  int hosts_count = 0;
  int hosts_mkl_count = 0;
  // Whether `own_count` is in place now.
  bool is_ours = false;
  bool is_alone = false;
};

struct ThreadState {
  // Those of the innermost call, or null outside our calls.
  Warnings* warnings = nullptr;
  bool has_our_handler = false;
  AutocastTypes autocast{};
  // The caller's modes, if a call has set any aside.
  NoModes* modes_aside = nullptr;
  Team team;
  SpareBlocks spare;
  SpareMatrices matrices;
};

inline bool is_autocasting(const ThreadState& thread) {
  return std::bit_cast<uint16_t>(thread.autocast) != 0;
}

inline constinit thread_local ThreadState this_thread;

}  // namespace tensorx
