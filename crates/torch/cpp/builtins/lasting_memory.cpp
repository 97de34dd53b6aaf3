// PyTorch's `share_memory_()` gives a storage new memory and frees the old, which handles and
// exports still point to. They all hold the storage, so the old memory must last as long as that.
#include <ATen/MapAllocator.h>
#include <dlfcn.h>

#include <atomic>
#include <list>
#include <mutex>
#include <string_view>

#include "operator.h"

namespace tensorx {
namespace {

struct Lasting {
  c10::weak_intrusive_ptr<c10::StorageImpl> storage;
  at::DataPtr memory;
};

std::mutex mutex;
// The old memory of storages that are still alive. Each later share or release frees the entries
// that are no longer needed.
auto& replaced = *new std::list<std::unique_ptr<Lasting>>();
std::atomic<bool> any_replaced = false;

void free_unneeded() {
  if (!any_replaced) return;
  // Declared first, so that the deleters run after the lock is released.
  std::list<std::unique_ptr<Lasting>> unneeded;
  const std::lock_guard lock(mutex);
  for (auto next = replaced.begin(); next != replaced.end();) {
    const auto item = next++;
    if ((*item)->storage.expired()) unneeded.splice(unneeded.end(), replaced, item);
  }
  any_replaced = !replaced.empty();
}

void release(void* context) {
  std::unique_ptr<Lasting> lasting(static_cast<Lasting*>(context));
  if (!lasting->storage.expired()) {
    const std::lock_guard lock(mutex);
    replaced.push_back(std::move(lasting));
    any_replaced = true;
  }
  free_unneeded();
}

// PyTorch knows pinned memory and shared memory by their deleters, so those must keep theirs.
bool needs_its_deleter(const c10::StorageImpl& storage) {
  const at::DataPtr& memory = storage.data_ptr();
  if (memory.get() == memory.get_context()) return false;
  if (storage.allocator() != nullptr || at::MapAllocator::fromDataPtr(memory)) return true;
  Dl_info origin{};
  return dladdr(reinterpret_cast<void*>(memory.get_deleter()), &origin) != 0 &&
         std::string_view(origin.dli_fname).ends_with("libshm.so");
}

const Builtin kMakeMemoryLast("make_memory_last", [](Stack& stack) {
  const at::Tensor tensor = stack[0].toTensor();
  stack.clear();
  free_unneeded();
  c10::StorageImpl& storage = *tensor.storage().unsafeGetStorageImpl();
  const at::DataPtr& memory = storage.data_ptr();
  if (!tensor.is_cpu() || memory.get() == nullptr || memory.get_deleter() == release ||
      needs_its_deleter(storage)) {
    return;
  }
  const std::lock_guard lock(mutex);
  if (memory.get_deleter() == release) return;
  auto* const lasting = new Lasting{tensor.storage().getWeakStorageImpl(), {}};
  lasting->memory = storage.set_data_ptr({memory.get(), lasting, release, memory.device()});
});

}  // namespace
}  // namespace tensorx
