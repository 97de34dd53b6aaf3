"""PyTorch's shorthand methods of a tensor.

Unlike other methods, they are not functions of the module too: `tensorx.bool` is a dtype.
"""

from __future__ import annotations

from ._conversions import to_torch
from ._native import Hook, Tensor, is_grad_enabled, tensor, training

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

CASTS = {
    "bfloat16": "bfloat16",
    "bool": "bool",
    "byte": "uint8",
    "cdouble": "complex128",
    "cfloat": "complex64",
    "char": "int8",
    "double": "float64",
    "float": "float32",
    "half": "float16",
    "int": "int32",
    "long": "int64",
    "short": "int16",
}


def cast_to(dtype: str) -> Callable[[Tensor], Tensor]:
    def cast(self: Tensor) -> Tensor:
        return self if self.dtype == dtype else self.to_dtype(dtype)

    cast.__doc__ = f"A copy of the tensor as {dtype}, or the tensor itself if it has that dtype."
    return cast


def cpu(self: Tensor) -> Tensor:
    """The tensor on the CPU. It is copied only if it is on another device."""
    return self.to_device("cpu")


def cuda(self: Tensor, device: Any = None, non_blocking: bool = False) -> Tensor:
    """The tensor on a GPU. By default it stays on its own GPU, or goes to the current one."""
    from .cuda import current_device

    if device is None:
        device = self.device if self.is_cuda else current_device()
    return self.to(device=device, non_blocking=non_blocking)


def set_data(self: Tensor, value: Tensor) -> None:
    """Allows `x.data -= step`, which ends by assigning `x.data` to itself, and nothing else."""

    def place(t: Tensor) -> object:
        return t.data_ptr(), t.shape, t.strides, t.dtype, t.device

    if not isinstance(value, Tensor) or place(value) != place(self):
        raise ValueError("data: a tensor keeps its memory; use tensor.data.copy_(value)")


def get_device(self: Tensor) -> int:
    """The number of the GPU that the elements are on, or -1."""
    return int(self.device.partition(":")[2]) if self.is_cuda else -1


def is_signed(self: Tensor) -> bool:
    """Whether the dtype has negative values."""
    return self.dtype != "bool" and not self.dtype.startswith("uint") and "e8m0" not in self.dtype


def is_complex(self: Tensor) -> bool:
    """Whether the elements are complex."""
    return "complex" in self.dtype


def is_floating_point(self: Tensor) -> bool:
    """Whether the elements are real floats."""
    return "float" in self.dtype


def new_tensor(
    self: Tensor,
    data: object,
    *,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
) -> Tensor:
    """A new tensor with a copy of `data`, by default with this one's dtype and device."""
    dtype = self.dtype if dtype is None else dtype
    device = self.device if device is None else device
    return tensor(data, dtype=dtype, device=device, requires_grad=requires_grad)


def numpy(self: Tensor, *, force: bool = False) -> Any:
    """A NumPy array that shares the tensor's memory and keeps it alive.

    It refuses a tensor that autograd is recording, or one that would have to be copied. With
    `force`, it detaches and copies as needed.
    """
    if force:
        return self.detach().cpu().resolve_conj().resolve_neg().__array__()
    if self.requires_grad and is_grad_enabled():
        raise RuntimeError("numpy: the array would drop the gradient; use tensor.detach().numpy()")
    try:
        return self.__array__(copy=False)
    except BufferError as error:
        raise BufferError(f"numpy: {error}; use numpy(force=True) for a copy") from None


def register_hook(self: Tensor, hook: Callable[[Tensor], object]) -> Hook:
    """Calls `hook(grad)` whenever a backward pass has computed the tensor's gradient.

    `hook` must not write to `grad`, but it may return another gradient to use instead. It stays
    until you remove it with the `Hook` that is returned. If `hook` refers to this tensor, neither
    is freed until then.
    """
    return training.register_hook(self, hook)


def stride(self: Tensor, dim: int | None = None) -> Any:
    """The strides, or the one along `dim`, in elements."""
    return self.strides if dim is None else self.strides[dim]


def __array_function__(self: Tensor, function: Any, types: object, args: Any, kwargs: Any) -> Any:
    from ._numpy import apply

    return apply(function, args, kwargs)


def add_to_tensor() -> None:
    functions = [
        cpu,
        cuda,
        get_device,
        is_complex,
        is_floating_point,
        is_signed,
        new_tensor,
        numpy,
        register_hook,
        stride,
        to_torch,
        __array_function__,
    ]
    members: dict[str, object] = {
        **{function.__name__: function for function in functions},
        **{name: cast_to(dtype) for name, dtype in CASTS.items()},
        "element_size": lambda self: self.itemsize,
        "ndimension": Tensor.dim,
        "nelement": Tensor.numel,
        "type": Tensor.to_dtype,
        "H": property(lambda self: self.t().conj()),
        "data": property(Tensor.detach, set_data),
        "is_cpu": property(lambda self: self.device == "cpu"),
        "is_cuda": property(lambda self: self.device.startswith("cuda:")),
        "nbytes": property(lambda self: self.numel() * self.itemsize),
    }
    for name, member in members.items():
        setattr(Tensor, name, member)
