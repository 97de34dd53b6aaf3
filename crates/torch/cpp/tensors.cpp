#include "tensors.h"

#include <c10/util/safe_numerics.h>

#include <array>

#include "assumed/modes.h"
#include "bridge.h"
#include "failure.h"
#include "settings.h"
#include "streams.h"

namespace tensorx {
namespace {

constexpr int64_t kCpu = 1;
constexpr int64_t kCuda = 2;
constexpr uint8_t kOpaqueCode = 3;

struct Width {
  uint8_t code;
  uint8_t bits;
};

// DLPack's code and width for each of libtorch's types; zero bits where it has none.
constexpr auto kWidths = [] {
  using T = c10::ScalarType;
  std::array<Width, static_cast<size_t>(T::NumOptions)> widths{};
  const std::pair<T, Width> known[] = {
      {T::Char, {0, 8}},
      {T::Short, {0, 16}},
      {T::Int, {0, 32}},
      {T::Long, {0, 64}},
      {T::Byte, {1, 8}},
      {T::UInt16, {1, 16}},
      {T::UInt32, {1, 32}},
      {T::UInt64, {1, 64}},
      {T::Half, {2, 16}},
      {T::Float, {2, 32}},
      {T::Double, {2, 64}},
      {T::BFloat16, {4, 16}},
      {T::ComplexHalf, {5, 32}},
      {T::ComplexFloat, {5, 64}},
      {T::ComplexDouble, {5, 128}},
      {T::Bool, {6, 8}},
      {T::Float8_e4m3fn, {10, 8}},
      {T::Float8_e4m3fnuz, {11, 8}},
      {T::Float8_e5m2, {12, 8}},
      {T::Float8_e5m2fnuz, {13, 8}},
      {T::Float8_e8m0fnu, {14, 8}},
  };
  for (const auto& [type, width] : known) widths[static_cast<size_t>(type)] = width;
  return widths;
}();

// Some operators trust the sizes that they are given, so a result may reach outside its storage.
[[gnu::noinline]] void check_within(const c10::TensorImpl& impl, const Description& tensor,
                                    size_t storage_bytes) {
  uint64_t end = static_cast<uint64_t>(impl.storage_offset()) + 1;
  bool bad = impl.storage_offset() < 0;
  for (size_t dim = 0; dim < tensor.rank; ++dim) {
    uint64_t reach = 0;
    bad |= tensor.shape[dim] < 0 || (tensor.strides[dim] < 0 && tensor.shape[dim] > 1);
    bad |= __builtin_mul_overflow(static_cast<uint64_t>(tensor.shape[dim] - 1),
                                  static_cast<uint64_t>(tensor.strides[dim]), &reach);
    bad |= __builtin_add_overflow(end, reach, &end);
  }
  bad |= __builtin_mul_overflow(end, impl.dtype().itemsize(), &end);
  if (bad || end > storage_bytes) {
    throw Failure(Fault::Argument, "the result would reach outside its memory");
  }
}

}  // namespace

c10::ScalarType scalar_type_of(uint64_t code, uint64_t bits) {
  for (size_t type = 0; type < kWidths.size(); ++type) {
    if (bits != 0 && kWidths[type].code == code && kWidths[type].bits == bits) {
      return static_cast<c10::ScalarType>(type);
    }
  }
  throw Failure(Fault::Unsupported, "libtorch has no such dtype");
}

c10::Device device_of(int64_t type, int64_t index) {
  if (type == kCpu) return c10::Device(c10::kCPU);
  if (type != kCuda) throw Failure(Fault::Unsupported, "operators run on the CPU and on CUDA only");
  if (index < 0 || index > std::numeric_limits<c10::DeviceIndex>::max()) {
    throw Failure(Fault::Index, "there is no device cuda:" + std::to_string(index));
  }
  return c10::Device(c10::kCUDA, static_cast<c10::DeviceIndex>(index));
}

Value value_of(c10::ScalarType type) {
  const Width width = kWidths.at(static_cast<size_t>(type));
  if (width.bits != 0) return {Tag::DType, width.code, width.bits};
  return {Tag::DType, kOpaqueCode, 8 * c10::elementSize(type)};
}

Value value_of(c10::Device device) {
  if (device.is_cpu()) return {Tag::Device, kCpu, 0};
  if (device.is_cuda())
    return {Tag::Device, kCuda, device.has_index() ? uint64_t(device.index()) : 0};
  throw Failure(Fault::Unsupported,
                "the result is on " + device.str() + ", which tensorx cannot hold");
}

[[gnu::noinline]] Description describe(const at::Tensor& tensor) {
  static constexpr int64_t kNoStrides[MAX_RANK] = {};
  c10::TensorImpl& impl = *tensor.unsafeGetTensorImpl();
  if (impl.is_nested()) throw Failure(Fault::Unsupported, "a nested tensor has no shape to hold");
  const auto shape = impl.sizes();
  if (shape.size() > MAX_RANK) {
    throw Failure(Fault::Argument,
                  c10::str("the result would have more than ", MAX_RANK, " dimensions"));
  }
  const Value dtype = value_of(tensor.scalar_type());
  const Value device = value_of(impl.device());
  Description out{};
  out.native = &impl;
  out.shape = shape.data();
  out.strides = kNoStrides;
  out.rank = shape.size();
  out.numel = impl.numel();
  out.code = static_cast<uint8_t>(dtype.first);
  out.bits = static_cast<uint8_t>(dtype.second);
  out.form = Form::Opaque;
  out.device_type = static_cast<int32_t>(device.first);
  out.device_id = static_cast<int32_t>(device.second);
  if (!impl.key_set().has(c10::DispatchKey::Dense) || !impl.unsafe_storage()) return out;

  if (impl.is_cuda()) note_allocation(impl.device());
  Internals::lock_layout(impl);
  c10::StorageImpl& storage = *impl.unsafe_storage().unsafeGetStorageImpl();
  if (storage.resizable()) storage.set_resizable(false);
  const at::DataPtr& memory = storage.data_ptr();
  out.strides = impl.strides().data();
  out.release = memory.get_deleter();
  out.context = memory.get_context();
  if (out.numel != 0 && !impl._is_zerotensor()) check_within(impl, out, storage.nbytes());
  if (is_lazy(impl)) {
    out.form = Form::Lazy;
  } else if (out.code != kOpaqueCode && (out.numel == 0 || memory.get() != nullptr)) {
    out.form = Form::Strided;
  }
  if (memory.get() != nullptr) {
    out.data = static_cast<char*>(memory.get()) + impl.storage_offset() * impl.dtype().itemsize();
    out.storage = memory.get();
    out.storage_bytes = storage.nbytes();
  }
  return out;
}

namespace {

// `describe` for the common result, which has no gaps and nothing to refuse. False for any other.
bool describe_dense_cpu(c10::TensorImpl& impl, Description& out) {
  if (!is_ordinary_cpu(impl) || !Internals::is_plainly_dense(impl)) return false;
  const auto& layout = Internals::layout(impl);
  const Width width = kWidths[static_cast<size_t>(c10::typeMetaToScalarType(impl.dtype()))];
  c10::StorageImpl& storage = *impl.unsafe_storage().unsafeGetStorageImpl();
  const at::DataPtr& memory = storage.data_ptr();
  const uint64_t numel = impl.numel(), offset = impl.storage_offset(), item = width.bits / 8;
  out.storage = memory.get();
  if (item == 0 || layout.size() > MAX_RANK || memory.get() == nullptr ||
      (numel | offset) >> 56 != 0 ||
      (offset + numel) * item > (out.storage_bytes = storage.nbytes())) {
    return false;
  }
  Internals::lock_layout(impl);
  if (storage.resizable()) storage.set_resizable(false);
  out.native = &impl;
  out.data = static_cast<char*>(memory.get()) + offset * item;
  out.shape = layout.sizes_data();
  out.strides = layout.strides_data();
  out.rank = layout.size();
  out.numel = impl.numel();
  out.code = width.code;
  out.bits = width.bits;
  out.form = Form::Strided;
  out.device_type = kCpu;
  out.device_id = 0;
  out.release = memory.get_deleter();
  out.context = memory.get_context();
  return true;
}

}  // namespace

void emit_tensor(at::Tensor tensor, const Sink& sink) {
  if (!tensor.defined()) {
    const Value none{Tag::None, 0, 0};
    sink.emit(sink.context, &none);
    return;
  }
  Description description;
  if (plain_calls || !describe_dense_cpu(*tensor.unsafeGetTensorImpl(), description)) [[unlikely]]
    description = describe(tensor);
  tensor.unsafeReleaseTensorImpl();
  const Value value{Tag::Tensor, reinterpret_cast<uint64_t>(&description), 0};
  sink.emit(sink.context, &value);
}

void wrap(const Description* tensor, size_t bytes, bool read_only, const Sink* sink) {
  at::DataPtr memory(tensor->data, tensor->context, tensor->release, c10::Device(c10::kCPU));
  const c10::Device device = device_of(tensor->device_type, tensor->device_id);
  const c10::ScalarType type = scalar_type_of(tensor->code, tensor->bits);
  memory.unsafe_set_device(device);
  c10::Storage storage(c10::Storage::use_byte_size_t(), bytes, std::move(memory), nullptr, false);
  if (read_only) storage.unsafeGetStorageImpl()->set_throw_on_mutable_data_ptr();

  const NoModes plain;
  const c10::DispatchKeySet keys(c10::computeDispatchKey(type, c10::kStrided, device));
  at::Tensor wrapped = at::detail::make_tensor<c10::TensorImpl>(std::move(storage), keys,
                                                                c10::scalarTypeToTypeMeta(type));
  wrapped.unsafeGetTensorImpl()->set_sizes_and_strides(
      c10::IntArrayRef(tensor->shape, tensor->rank),
      c10::IntArrayRef(tensor->strides, tensor->rank));
  emit_tensor(std::move(wrapped), *sink);
}

const Opaque* data_of(const Native* native) noexcept {
  const auto& tensor = *reinterpret_cast<const c10::TensorImpl*>(native);
  if (!tensor.unsafe_storage()) return nullptr;
  const auto* start = static_cast<const char*>(tensor.unsafe_storage().data_ptr().get());
  if (start == nullptr) return nullptr;
  return reinterpret_cast<const Opaque*>(start + tensor.storage_offset() * tensor.itemsize());
}

void release_tensor(Native* native) noexcept {
  auto* const tensor = reinterpret_cast<c10::TensorImpl*>(native);
  if (cuda_has_ended.load(std::memory_order_relaxed)) [[unlikely]]
    abandon_cuda_memory(*tensor);
  c10::intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>::reclaim(tensor);
}

}  // namespace tensorx
