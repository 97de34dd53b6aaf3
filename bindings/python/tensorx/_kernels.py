"""Operators from your own kernels."""

from __future__ import annotations

from ._native import kernels

__all__ = ["define_operator", "jax_operator", "kernel_stream", "torch_operator"]

# Importing typing would take longer than importing all of tensorx.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import Any, Literal, TypeAlias

    _Kernel: TypeAlias = Callable[..., object]
    _Kernels: TypeAlias = _Kernel | Mapping[str, _Kernel]


def described(name: str) -> dict[str, Any]:
    """What the library knows about a defined operator."""
    import json

    return dict(json.loads(kernels.describe(name)))


def by_device(given: _Kernels | None, argument: str) -> Mapping[str, _Kernel]:
    """The kernel for each type of device. A lone function is for the CPU."""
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
    """Wraps the user's function of shapes so that it gives a list, even for one result."""
    name = schema.partition("(")[0].strip()

    def all_shapes(*arguments: object) -> object:
        given, count = shapes(*arguments), described(name)["results"]
        each = [given] if count == 1 else given
        if not hasattr(each, "__len__") or not all(hasattr(shape, "__len__") for shape in each):
            raise TypeError(
                f"{name}: the function of shapes gave {given!r}; it must give a tuple of integers "
                "for each result"
            )
        if len(each) != count:
            raise ValueError(f"{name}: the function of shapes gave {len(each)} for {count} results")
        return each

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

    `shapes` tells the results' shapes, as a signature such as "(n,m),(m)->(n)" or as a function.
    The function gets the arguments, with each tensor replaced by its shape. It returns the result's
    shape, or one shape for each result.

    `kernel(*arguments, *outputs)` must write into the outputs, which tensorx allocates. Its inputs
    are read-only, and what it returns is ignored.

    `backward(*arguments, *output_gradients, *input_gradients)` must write into the input gradients.
    There is one for each floating tensor among the arguments. `backward` may instead be the name of
    a defined operator that returns those gradients.

    `kernel` and `backward` run on the CPU. For a GPU, give a dict with the keys "cpu" and "cuda".
    The operator keeps its functions alive for the life of the process.

    `dtypes` is one dtype for all the tensors, such as "float64", or one for each, such as
    "*,int64->*". `result_devices` has the device of each result, such as "*,cpu". `order` is the
    memory layout that the kernels need.
    """
    if not (shapes is None or isinstance(shapes, str) or callable(shapes)):
        raise TypeError(
            'define_operator: argument `shapes`: expected a signature such as "(n)->(n)", or a '
            f"function; got {type(shapes).__name__}"
        )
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
