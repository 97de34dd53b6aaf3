#include "assumed/openmp.h"

#include <ATen/Parallel.h>
#include <dlfcn.h>

#include <thread>

#include "assumed/conformance.h"

namespace tensorx {
namespace {

// The backend's libraries are libtorch's, so this finds the function that libtorch itself calls.
template <class Function>
Function* function_or(const char* name, Function* otherwise) {
  void* found = dlsym(RTLD_DEFAULT, name);
  return found != nullptr ? reinterpret_cast<Function*>(found) : otherwise;
}

bool is_global(const char* symbol) {
  static void* const program = dlopen(nullptr, RTLD_LAZY);
  return dlsym(program, symbol) != nullptr;
}

const Assumption kCountIsOpenMps("after its first use, a thread's count is OpenMP's", [] {
  int seen = 0;
  std::thread([&] {
    at::get_num_threads();
    openmp.set_count(7);
    trial::ones({1 << 16});
    seen = at::get_num_threads();
  }).join();
  trial::require(seen == 7, "it is not, so set_num_threads is libtorch's own setting");
});

}  // namespace

const OpenMp openmp{
    function_or(
        "omp_get_max_threads", +[] { return 1; }),
    function_or(
        "omp_set_num_threads", +[](int) {}),
    function_or(
        "MKL_Set_Num_Threads_Local", +[](int) { return 0; }),
};

bool host_uses_libtorch() {
  if (is_global("_ZN2at15set_num_threadsEi")) return true;
  void* python = dlopen("libtorch_python.so", RTLD_LAZY | RTLD_NOLOAD);
  return python != nullptr && dlclose(python) == 0;
}

bool host_has_openmp() { return is_global("omp_get_max_threads"); }

}  // namespace tensorx
