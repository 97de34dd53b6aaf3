// The OpenMP that libtorch's kernels run on, which may be the host program's too.
#pragma once

namespace tensorx {

// Each concerns the calling thread. They do nothing where libtorch has no OpenMP, or no MKL.
struct OpenMp {
  int (*count)();
  void (*set_count)(int);
  // MKL has a count of its own. This gives the one before.
  int (*set_mkl_count)(int);
};

extern const OpenMp openmp;

// Whether the host itself calls libtorch, from C++ or through PyTorch.
bool host_uses_libtorch();

// Whether an OpenMP is among the host's own libraries, or those that it has made global.
bool host_has_openmp();

}  // namespace tensorx
