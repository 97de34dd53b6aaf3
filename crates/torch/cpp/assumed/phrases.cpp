#include "assumed/phrases.h"

#include <ATen/core/op_registration/adaption.h>
#include <c10/core/impl/alloc_cpu.h>
#include <dlfcn.h>

#include <algorithm>

#include "assumed/conformance.h"
#include "assumed/fields.h"

namespace tensorx {
namespace {

using trial::ones;

struct Phrase {
  std::string_view text;
  Meaning meaning;
  // Makes libtorch say it. Null if that takes a GPU.
  void (*provoke)();
};

void use_a_gpu_only_operator() {
  trial::run("aten::cudnn_grid_sampler", "", {ones({1}), ones({1})});
}

void allocate_too_much() {
  // AddressSanitizer would end the process, and libtorch would never get to say it.
  TORCH_CHECK(dlsym(RTLD_DEFAULT, "__asan_init") == nullptr, "can't allocate memory");
  c10::free_cpu(c10::alloc_cpu(size_t{1} << 62));
}

constexpr Phrase kPhrases[] = {
    {"can't allocate memory", Meaning::OutOfMemory, allocate_too_much},
    {"out of memory", Meaning::OutOfMemory, nullptr},
    {"_ALLOC_FAILED", Meaning::OutOfMemory, nullptr},
    {"_ALLOCATION_FAILED", Meaning::OutOfMemory, nullptr},
    {"on the same device", Meaning::Device,
     [] { c10::impl::common_device_check_failure(c10::Device(c10::kCUDA, 0), ones({1}), "", ""); }},
    {"CUDA error", Meaning::Device, nullptr},
    {"CUDA driver error", Meaning::Device, nullptr},
    {"cuDNN error", Meaning::Device, nullptr},
    {"cuDNN Frontend error", Meaning::Device, nullptr},
    {"CUDNN_STATUS_", Meaning::Device, nullptr},
    {"unable to find an engine", Meaning::Device, nullptr},
    {"Unable to find a valid cuDNN algorithm", Meaning::Device, nullptr},
    {"cuFFT error", Meaning::Device, nullptr},
    {"cusolver error", Meaning::Device, nullptr},
    {"cudss error", Meaning::Device, nullptr},
    {"NVRTC error", Meaning::Device, nullptr},
    {"nvrtc: error", Meaning::Device, nullptr},
    {"nvrtc: error", Meaning::AfterSource, nullptr},
    {"out of bounds", Meaning::Index, [] { ones({1}).gather(0, ones({1}, c10::kLong)); }},
    {"out of range", Meaning::Index, [] { ones({1}).transpose(0, 5); }},
    {"Class values must be", Meaning::Index,
     [] { trial::run("aten::one_hot", "", {ones({1}, c10::kLong), 1}); }},
    {"invalid max index", Meaning::Index,
     [] {
       const std::vector<int64_t> size{1, 1};
       trial::run("aten::max_unpool2d", "", {ones({1, 1, 1}), ones({1, 1, 1}, c10::kLong), size});
     }},
    {"Could not run '", Meaning::NoSuchKernel, use_a_gpu_only_operator},
    {"no kernel image is available", Meaning::NoKernelForGpu, nullptr},
    {"unsupported toolchain", Meaning::NoKernelForGpu, nullptr},
    {"not implemented for '", Meaning::DType, [] { ones({1}).bitwise_not(); }},
    {"dtype", Meaning::DType, [] { ones({1, 1}).mm(ones({1, 1}, c10::kDouble)); }},
    {"scalar type", Meaning::DType, [] { ones({1}).const_data_ptr<int>(); }},
    {"result type", Meaning::DType, [] { ones({1}, c10::kInt).add_(ones({1})); }},
    {"Input type", Meaning::DType,
     [] {
       trial::run("aten::conv1d", "", {ones({1, 1, 1}), ones({1, 1, 1}), ones({1}, c10::kDouble)});
     }},
    {"not supported for complex", Meaning::DType, [] { ones({1}, c10::kComplexFloat).floor(); }},
    {"bool tensor", Meaning::DType, [] { ones({1}, c10::kBool).neg(); }},
    {"floating point", Meaning::DType, [] { ones({1}, c10::kInt).mean(); }},
    {"is not allowed on a Tensor created from .data", Meaning::FixedLayout,
     [] {
       const at::Tensor locked = ones({2});
       Internals::lock_layout(*locked.unsafeGetTensorImpl());
       locked.resize_({1});
     }},
    {"that is not resizable", Meaning::FixedLayout,
     [] {
       const at::Tensor fixed = ones({1});
       fixed.storage().unsafeGetStorageImpl()->set_resizable(false);
       fixed.resize_({2});
     }},
    {"Cannot access data pointer of Tensor (e.g. FakeTensor", Meaning::ReadOnly,
     [] {
       const at::Tensor read_only = ones({1});
       read_only.storage().unsafeGetStorageImpl()->set_throw_on_mutable_data_ptr();
       read_only.neg_();
     }},
    {" This could be because", Meaning::Tail, use_a_gpu_only_operator},
    {"\nException raised from", Meaning::Tail,
     [] { TORCH_CHECK(false, c10::Error({"f", "file", 1}, "inner").what()); }},
    {"\nSearch for `cudaError", Meaning::Tail, nullptr},
    {"\nCUDA kernel errors might be", Meaning::Tail, nullptr},
};

const bool kPhrasesAreTried = [] {
  for (const Phrase& phrase : kPhrases) {
    if (phrase.provoke == nullptr) continue;
    const std::string shown(phrase.text.substr(phrase.text.find_first_not_of(" \n")));
    Assumption("an error says \"" + shown + "\"", [&phrase] {
      const std::string said = trial::refusal_of(phrase.provoke);
      trial::require(said.find(phrase.text) != said.npos, "it says: " + said);
    });
  }
  return true;
}();

// The core reads the number, to name the argument that held it.
const Assumption kBadDimIsQuoted("an error about a dim quotes it", [] {
  const std::string said = trial::refusal_of([] { ones({1}).transpose(0, 5); });
  trial::require(said.starts_with("Dimension ") && said.find("but got 5") != said.npos,
                 "it says: " + said);
});

const Assumption kTypesAreNamed("an error about a dtype names it", [] {
  const auto is_named = [](const std::function<void()>& action) {
    return names_a_type(trial::refusal_of(action), {});
  };
  trial::require(is_named([] { ones({1}).allclose(ones({1}, c10::kDouble)); }) &&
                     is_named([] { ones({1}).masked_select(ones({1})); }),
                 "one does not");
  trial::require(!is_named([] { ones({1, 1}).expand({2}); }), "an error about a shape does too");
});

bool is_echoed(std::string_view words, const Echoes& echoes) {
  return std::ranges::any_of(echoes, [&](auto echo) { return echo.find(words) != echo.npos; });
}

bool is_a_type(std::string_view word) {
  for (std::string_view kind : {"bool", "boolean", "complex", "Complex", "integral", "Integral"}) {
    if (word == kind) return true;
  }
  if (word.ends_with("Tensor")) word.remove_suffix(6);
  for (int type = 0; type < static_cast<int>(c10::ScalarType::Undefined); ++type) {
    if (word == c10::toString(static_cast<c10::ScalarType>(type))) return true;
  }
  return false;
}

}  // namespace

bool names_a_type(std::string_view text, const Echoes& echoes) {
  const auto is_in_a_word = [](unsigned char c) {
    return (c | 0x20) - unsigned{'a'} < 26 || c - unsigned{'0'} < 10 || c == '_';
  };
  text = without_tail(text);
  // That is about a number's value.
  if (text.find("without overflow") != text.npos) return false;
  for (auto end = text.begin(); end != text.end();) {
    const auto start = std::find_if(end, text.end(), is_in_a_word);
    end = std::find_if_not(start, text.end(), is_in_a_word);
    const std::string_view word(start, end);
    // A tensor's shape is shown after its type, and an operator's name before its complaint.
    const bool is_a_label = end != text.end() && (*end == '{' || *end == '(' || *end == ':');
    if (!is_a_label && is_a_type(word) && !is_echoed(word, echoes)) return true;
  }
  return false;
}

bool says(std::string_view text, Meaning meaning, const Echoes& echoes) {
  return std::ranges::any_of(kPhrases, [&](const Phrase& phrase) {
    return phrase.meaning == meaning && text.find(phrase.text) != text.npos &&
           !is_echoed(phrase.text, echoes);
  });
}

std::string_view without_tail(std::string_view text) {
  for (const Phrase& phrase : kPhrases) {
    if (phrase.meaning == Meaning::Tail) text = text.substr(0, text.find(phrase.text));
  }
  return text;
}

std::string_view without_source(std::string_view text) {
  for (const Phrase& phrase : kPhrases) {
    const size_t start =
        phrase.meaning == Meaning::AfterSource ? text.find(phrase.text) : text.npos;
    if (start != text.npos) text.remove_prefix(start);
  }
  return text;
}

}  // namespace tensorx
