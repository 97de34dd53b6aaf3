"""Tensors from other libraries' arrays, and tensors shared with PyTorch."""

from __future__ import annotations

import sys

from ._native import Tensor, from_dlpack, kernels, tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def shared(array: object) -> Tensor:
    """`array` itself if it is a tensor, or else a tensor on its memory."""
    return array if isinstance(array, Tensor) else from_dlpack(array)


def is_tensor(obj: object) -> bool:
    """Whether `obj` is a tensor of tensorx."""
    return isinstance(obj, Tensor)


def from_numpy(array: Any, /) -> Tensor:
    """A tensor that shares the array's memory and keeps it alive. It is `from_dlpack(array)`."""
    return from_dlpack(array)


def as_tensor(data: Any, dtype: Any = None, device: Any = None) -> Tensor:
    """`data` as a tensor. A tensor or an array is shared, unless its dtype or device must change.

    Numbers and lists are copied, as by `tensor`.
    """
    if not hasattr(data, "__dlpack__"):
        return tensor(data, dtype=dtype, device=device)
    return shared(data).to(dtype=dtype, device=device)


def from_torch(tensor: Any) -> Tensor:
    """A PyTorch tensor as a tensorx one, so that one backward pass can run through both libraries.

    The two share their memory, autograd graph and gradient, and either keeps those alive. From now
    on the shape and the memory are fixed, so PyTorch refuses `resize_` and the like.
    """
    torch: Any = sys.modules.get("torch")
    if torch is None or type(tensor) not in (torch.Tensor, torch.nn.Parameter):
        raise TypeError(
            "from_torch: expected a torch.Tensor or Parameter, and no subclass; "
            f"got {type(tensor).__name__}. `from_dlpack` shares any array, without its gradient"
        )
    return kernels.from_torch(tensor._cdata)


def to_torch(self: Tensor) -> Any:
    """This tensor as a PyTorch one, which shares its memory, autograd graph and gradient.

    PyTorch has no read-only tensors, so a read-only one is copied. Gradients flow through the copy.
    """
    torch: Any = __import__("torch")
    _holder, address = kernels.to_torch(self)
    return torch._C._wrap_tensor_impl(address)
