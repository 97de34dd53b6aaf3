"""Autocast, the random state and checkpoints. `tensorx` exports the names in `__all__`."""

from __future__ import annotations

from ._autograd import ThreadMode
from ._models import _tensor
from ._native import Tensor, training

__all__ = ["autocast", "autocast_dtype", "checkpoint", "get_rng_state", "set_rng_state"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any


def _device(device_type: Any) -> Any:
    """Autocast is the same for every GPU, so naming one needs no driver."""
    return "cuda:0" if str(device_type) == "cuda" else device_type


class autocast(ThreadMode):
    """A `with` block, or a decorator, in which this thread's operators run in mixed precision.

    They cast as under `torch.autocast`, which itself does not reach tensorx. `dtype` is by default
    bfloat16 for "cpu" and float16 for "cuda".
    """

    def __init__(self, device_type: Any, dtype: Any = None, enabled: bool = True) -> None:
        super().__init__()
        if dtype is None:
            dtype = "bfloat16" if str(device_type) == "cpu" else "float16"
        self._device, self._dtype = _device(device_type), dtype if enabled else None

    def _set(self) -> Callable[[], None]:
        before = training.autocast_dtype(self._device)
        training.set_autocast(self._device, self._dtype)
        return lambda: training.set_autocast(self._device, before)


def autocast_dtype(device_type: Any) -> str | None:
    """The dtype that this thread's operators cast to on "cpu" or "cuda", or None if they do not."""
    return training.autocast_dtype(_device(device_type))


def get_rng_state(device: Any = "cpu") -> Tensor:
    """The place that the process's own generator for `device` has reached, as bytes."""
    return training.rng_state(device)


def set_rng_state(state: object, device: Any = "cpu") -> None:
    """Makes that generator go on from a place that `get_rng_state` gave."""
    training.set_rng_state(_tensor(state), device)


# Stands where a tensor has been taken out of a nested value.
_GAP = object()


def _mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    """`value` with `change` applied to all that its tuples, lists and dicts hold."""
    if type(value) is dict:
        return {key: _mapped(item, change) for key, item in value.items()}
    if type(value) in (tuple, list):
        return type(value)(_mapped(item, change) for item in value)
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return type(value)(*(_mapped(item, change) for item in value))
    return change(value)


def _apart(value: Any) -> tuple[Any, list[Tensor]]:
    tensors: list[Tensor] = []

    def take(item: Any) -> Any:
        if not isinstance(item, Tensor):
            return item
        tensors.append(item)
        return _GAP

    return _mapped(value, take), tensors


def _together(frame: Any, tensors: Iterator[Tensor]) -> Any:
    return _mapped(frame, lambda item: next(tensors) if item is _GAP else item)


def checkpoint(
    function: Callable[..., Any],
    /,
    *args: Any,
    preserve_rng_state: bool = True,
    use_reentrant: bool | None = None,
    **kwargs: Any,
) -> Any:
    """`function(*args, **kwargs)`, which runs again in the backward pass to save memory.

    Gradients also reach the tensors that it uses without being given them. The second run has the
    first one's autocast and, with `preserve_rng_state`, its random numbers. `function` must do the
    same work each time, and must not write to its arguments. `use_reentrant` changes nothing.
    """
    arguments, inputs = _apart((args, kwargs))
    first_result: list[Any] = []

    def run(tensors: tuple[Tensor, ...]) -> list[Tensor]:
        positional, keywords = _together(arguments, iter(tensors))
        result, outputs = _apart(function(*positional, **keywords))
        first_result[:] = first_result or [result]
        return outputs

    outputs = training.checkpoint(run, inputs, bool(preserve_rng_state))
    return _together(first_result[0], iter(outputs))
