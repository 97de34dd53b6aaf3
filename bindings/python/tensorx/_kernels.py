"""Operators from your own kernels, and tensors shared with PyTorch."""

from __future__ import annotations

import sys

from ._native import Tensor, kernels

__all__ = ["define_operator", "from_torch", "jax_operator", "kernel_stream", "torch_operator"]

# Importing typing would take longer than importing all of tensorx.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import Any, Literal, TypeAlias

    _Kernel: TypeAlias = Callable[..., object]
    _Kernels: TypeAlias = _Kernel | Mapping[str, _Kernel]


def described(name: str) -> dict[str, Any]:
    import json

    return dict(json.loads(kernels.describe(name)))


def by_device(given: _Kernels | None, argument: str) -> Mapping[str, _Kernel]:
    if given is None:
        return {}
    each = {"cpu": given} if callable(given) else given
    if not hasattr(each, "values") or not all(map(callable, each.values())):
        raise TypeError(
            f"define_operator: argument `{argument}`: expected a function, or a dict with one for "
            f"each type of device; got {type(given).__name__}"
        )
    if others := set(each) - {"cpu", "cuda"}:
        raise ValueError(
            f'define_operator: argument `{argument}`: {others.pop()!r} is not "cpu" or "cuda"'
        )
    return each


def of_each_result(shapes: Callable[..., Any], schema: str) -> _Kernel:
    def all_shapes(*arguments: object) -> object:
        given, count = shapes(*arguments), described(schema.partition("(")[0].strip())["results"]
        if count != 1 and len(given) != count:
            raise ValueError(f"the function of shapes gave {len(given)} for {count} results")
        return [given] if count == 1 else given

    return all_shapes


def define_operator(
    schema: str,
    kernel: _Kernels,
    shapes: str | Callable[..., Any] | None = None,
    backward: _Kernels | str | None = None,
    *,
    dtypes: str | None = None,
    order: Literal["any", "row_major", "column_major"] = "any",
    result_devices: str | None = None,
) -> None:
    """Defines an operator for `call`, exported programs, `torch_operator` and `jax_operator`.

    `schema` is in PyTorch's syntax, such as "lab::step(Tensor u, Tensor k, float dt) -> Tensor".
    `shapes` is a signature such as "(n,m),(m)->(n)". It may instead be a function that gets the
    arguments, with each tensor as its shape, and gives the result's shape, or one for each result.

    `kernel(*arguments, *outputs)` fills the outputs; its inputs are read-only.
    `backward(*arguments, *output_gradients, *input_gradients)` fills one gradient for each floating
    tensor argument. Each is for the CPU, or is a dict with the keys "cpu" and "cuda". `backward`
    may instead name a defined operator that gives those gradients.

    `dtypes` is that of every tensor, such as "float64", or of each, such as "*,int64->*".
    `result_devices` is the device of each result, such as "*,cpu". `order` is the layout that the
    kernels need.
    """
    named = backward if isinstance(backward, str) else None
    forwards = by_device(kernel, "kernel")
    backwards = by_device(None if isinstance(backward, str) else backward, "backward")
    callbacks = [each.get(device) for device in ("cpu", "cuda") for each in (forwards, backwards)]
    callbacks.append(of_each_result(shapes, schema) if callable(shapes) else None)
    signature = None if callable(shapes) else shapes
    kernels.define([schema, signature, dtypes, result_devices, named], callbacks, order)


def kernel_stream() -> int:
    """The handle of the stream on which the running CUDA kernel must queue its work."""
    return kernels.stream()


def torch_operator(name: str) -> Any:
    """A defined operator for PyTorch's tensors. For "lab::step" it is `torch.ops.lab.step`."""
    from ._torch_operator import operator_named

    return operator_named(name)


def jax_operator(name: str) -> Callable[..., Any]:
    """A defined operator as a function of JAX's arrays. It does not load libtorch."""
    from ._jax_operator import operator_named

    return operator_named(name)


def from_torch(tensor: Any) -> Tensor:
    """A PyTorch tensor itself: its memory, graph, gradient and version counter are shared.

    Its shape, strides and memory are fixed from now on, so PyTorch refuses `resize_` and its like.
    """
    torch: Any = sys.modules.get("torch")
    if torch is None or type(tensor) not in (torch.Tensor, torch.nn.Parameter):
        raise TypeError(
            "from_torch: expected a torch.Tensor or Parameter, and no subclass; "
            f"got {type(tensor).__name__}"
        )
    return kernels.from_torch(tensor._cdata)


def to_torch(self: Tensor) -> Any:
    """The tensor itself for PyTorch: its memory, graph, gradient and version counter are shared.

    PyTorch has no read-only tensors, so it gets a copy of one, through which gradients flow.
    """
    torch: Any = __import__("torch")
    _holder, address = kernels.to_torch(self)
    return torch._C._wrap_tensor_impl(address)
