// What the backend keeps for each thread, in one block so that a call looks it up once.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace tensorx {

class Warnings;

struct SpareBlocks {
  static constexpr size_t kStep = 64;
  static constexpr size_t kSizes = 16;
  static constexpr uint8_t kMostOfASize = 8;

  // For each size, a list linked through the blocks' first words.
  std::array<void*, kSizes> first{};
  std::array<uint8_t, kSizes> room{};
  bool opened = false;
};

// libtorch's number for the dtype to cast to on the CPU, then on CUDA. 0 stands for no autocast.
using AutocastTypes = std::array<int8_t, 2>;

struct ThreadState {
  // Those of the innermost call, or null outside our calls.
  Warnings* warnings = nullptr;
  bool has_our_handler = false;
  AutocastTypes autocast{};
  SpareBlocks spare;
};

inline constinit thread_local ThreadState this_thread;

}  // namespace tensorx
