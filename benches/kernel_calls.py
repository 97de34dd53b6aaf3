"""A C kernel called from PyTorch as a defined operator, beside PyTorch's two ways to call it."""

import ctypes
import sys

import tensorx
import torch
from ratio import compare, statement

library = ctypes.CDLL(sys.argv[1])
library.twice.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t]
assert library.define_twice() == 0


@torch.library.custom_op("custom::twice", mutates_args=())
def custom(x: torch.Tensor) -> torch.Tensor:
    y = torch.empty_like(x)
    library.twice(x.data_ptr(), y.data_ptr(), x.numel())
    return y


torch.set_num_threads(1)
x, defined = torch.randn(16), tensorx.torch_operator("defined::twice")
for name, peer in ("custom_op", torch.ops.custom.twice), ("TORCH_LIBRARY", torch.ops.native.twice):
    assert torch.equal(defined(x), peer(x))
    own, other = (statement("f(x)", f=function, x=x) for function in (defined, peer))
    compare("a C kernel from PyTorch", name, own, other, 201)
