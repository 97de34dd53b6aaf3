// Takes a tensor itself, with its graph, from another user of this libtorch.
#include <c10/core/impl/COW.h>

#include "assumed/fields.h"
#include "assumed/short_pass.h"
#include "failure.h"
#include "operator.h"
#include "streams.h"

namespace tensorx {
namespace {

const Builtin kSharedTensor("shared_tensor", [](Stack& stack) {
  using K = c10::DispatchKey;
  const auto address = static_cast<uint64_t>(stack[0].toInt());
  const at::Tensor& tensor = borrow_tensor(address);
  for (const K key :
       {K::Python, K::Batched, K::FuncTorchBatched, K::FuncTorchGradWrapper, K::Functionalize}) {
    if (tensor.key_set().has(key)) {
      throw Failure(Fault::Unsupported,
                    "the tensor is fake, of a subclass or inside a transform such as vmap, so it "
                    "has no memory of its own to share; pass a plain tensor");
    }
  }
  if (!tensor.is_cpu() && !tensor.is_cuda()) {
    throw Failure(Fault::Unsupported, "the tensor is on " + tensor.device().str() +
                                          ", which tensorx cannot hold; pass a CPU or CUDA tensor");
  }
  // Memory that is copied on write would move at the first write, so it is copied now.
  if (tensor.has_storage() && c10::impl::cow::is_cow_data_ptr(tensor.storage().data_ptr()))
    tensor.storage().mutable_data();
  if (tensor.is_cuda()) note_allocation_elsewhere(tensor.device());
  note_shared_tensor();
  stack = {tensor};
});

const Builtin kNoteSharedTensor("note_shared_tensor", [](Stack&) { note_shared_tensor(); });

}  // namespace
}  // namespace tensorx
