// Reuses the memory of small CPU tensors. An aligned allocation misses malloc's own thread cache,
// and is a seventh of a small operator's time.
//
// libtorch has one CPU allocator for the process, so this one stands before the default. Outside
// our calls it only passes the request on.
#include "small_blocks.h"

#include <c10/core/CPUAllocator.h>
#include <c10/core/impl/alloc_cpu.h>
#include <dlfcn.h>

#include <utility>

#include "settings.h"
#include "thread_state.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, bytes)
#define ASAN_UNPOISON_MEMORY_REGION(start, bytes)
#endif

namespace tensorx {
namespace {

// Sizes go up in steps of 64 bytes to 1 KiB, and from there in steps of 1 KiB to 32 KiB.
constexpr size_t kFineStep = 64, kFineSizes = 16, kStep = kFineStep * kFineSizes;
constexpr uint8_t kMostOfASize = 8;
constexpr size_t kMostBytes = 256 * 1024;

// It is past the last size for 0 bytes.
constexpr size_t size_for(size_t bytes) {
  return bytes - 1 < kStep ? (bytes - 1) / kFineStep : (bytes - 1) / kStep + kFineSizes - 1;
}

constexpr size_t bytes_of(size_t size) {
  return size < kFineSizes ? (size + 1) * kFineStep : (size + 2 - kFineSizes) * kStep;
}

static_assert(size_for(1024) == 15 && bytes_of(size_for(1025)) == 2048 &&
              size_for(32 * 1024) == SpareBlocks::kSizes - 1 && size_for(0) >= SpareBlocks::kSizes);

void*& link_of(void* block) {
  ASAN_UNPOISON_MEMORY_REGION(block, sizeof(void*));
  return *static_cast<void**>(block);
}

template <size_t Size>
void keep_or_free(void* block) {
  SpareBlocks& spare = this_thread.spare;
  if (spare.room[Size] == 0 || spare.room_in_bytes < bytes_of(Size)) return c10::free_cpu(block);
  --spare.room[Size];
  spare.room_in_bytes -= bytes_of(Size);
  link_of(block) = std::exchange(spare.first[Size], block);
  ASAN_POISON_MEMORY_REGION(block, bytes_of(Size));
}

constexpr auto kDeleters = []<size_t... Size>(std::index_sequence<Size...>) {
  return std::array{&keep_or_free<Size>...};
}(std::make_index_sequence<SpareBlocks::kSizes>());

// A thread has room for blocks only between its first allocation and its end.
struct Opening {
  Opening() {
    this_thread.spare.opened = true;
    this_thread.spare.room.fill(kMostOfASize);
    this_thread.spare.room_in_bytes = kMostBytes;
  }
  ~Opening() {
    this_thread.spare.room.fill(0);
    for (void*& block : this_thread.spare.first) {
      while (block != nullptr) c10::free_cpu(std::exchange(block, link_of(block)));
    }
  }
};

[[gnu::noinline]] void* new_block(size_t size) {
  if (!this_thread.spare.opened) thread_local const Opening opening;
  return c10::alloc_cpu(bytes_of(size));
}

class SmallBlocks final : public c10::Allocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    const size_t size = size_for(bytes);
    if (size >= SpareBlocks::kSizes) return default_->allocate(bytes);
    ThreadState& thread = this_thread;
    if (thread.warnings == nullptr) return default_->allocate(bytes);
    void* block = thread.spare.first[size];
    if (block == nullptr) {
      block = new_block(size);
    } else {
      thread.spare.first[size] = link_of(block);
      ++thread.spare.room[size];
      thread.spare.room_in_bytes += bytes_of(size);
    }
    ASAN_POISON_MEMORY_REGION(block, bytes_of(size));
    ASAN_UNPOISON_MEMORY_REGION(block, bytes);
    return {block, block, kDeleters[size], c10::Device(c10::kCPU)};
  }

  // Our blocks come from where the default's do, so its deleter may free them.
  c10::DeleterFnPtr raw_deleter() const override { return default_->raw_deleter(); }

  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }

 private:
  c10::Allocator* const default_ = c10::GetDefaultCPUAllocator();
};

const char* reason_to_stay_out = nullptr;
c10::Allocator* installed = nullptr;

}  // namespace

void reuse_small_blocks() {
  if (is_set_to("TENSORX_SMALL_BLOCKS", "0")) {
    reason_to_stay_out = "off (TENSORX_SMALL_BLOCKS=0)";
  } else if (dlsym(RTLD_DEFAULT, "__asan_init") && !is_set_to("TENSORX_SMALL_BLOCKS", "1")) {
    // A block that is used again would hide a use after free.
    reason_to_stay_out = "off (AddressSanitizer is in the process)";
  } else if (c10::GetCPUAllocator() == c10::GetDefaultCPUAllocator()) {
    c10::SetCPUAllocator(installed = new SmallBlocks());
  }
}

const char* small_blocks_state() {
  if (reason_to_stay_out != nullptr) return reason_to_stay_out;
  return c10::GetCPUAllocator() == installed ? "on" : "off (the program has its own allocator)";
}

}  // namespace tensorx
