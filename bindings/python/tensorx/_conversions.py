"""PyTorch's names for making a tensor of other data."""

from __future__ import annotations

from ._native import Tensor, from_dlpack, tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def is_tensor(obj: object) -> bool:
    """Whether `obj` is a tensor of tensorx."""
    return isinstance(obj, Tensor)


def from_numpy(array: Any, /) -> Tensor:
    """A tensor on the array's memory, as from `from_dlpack`."""
    return from_dlpack(array)


def as_tensor(data: Any, dtype: Any = None, device: Any = None) -> Tensor:
    """`data` as a tensor. A tensor or an array is copied only to change its dtype or device."""
    if not hasattr(data, "__dlpack__"):
        return tensor(data, dtype=dtype, device=device)
    shared = data if isinstance(data, Tensor) else from_dlpack(data)
    return shared.to(dtype=dtype, device=device)
