"""Autocast, the random state and checkpoints. `tensorx` exports the names in `__all__`."""

from __future__ import annotations

from ._autograd import ThreadMode
from ._conversions import shared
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

    Operators cast by the rules of `torch.autocast`, but the two are separate: neither affects the
    other library's calls. The default `dtype` is bfloat16 for "cpu" and float16 for "cuda".
    """

    def __init__(self, device_type: Any, dtype: Any = None, enabled: bool = True) -> None:
        super().__init__()
        if dtype is None:
            dtype = "bfloat16" if str(device_type).startswith("cpu") else "float16"
        self._device, self._dtype = _device(device_type), dtype if enabled else None

    def _set(self) -> Callable[[], None]:
        before = training.autocast_dtype(self._device)
        training.set_autocast(self._device, self._dtype)
        return lambda: training.set_autocast(self._device, before)


def autocast_dtype(device_type: Any) -> str | None:
    """The dtype that this thread's operators cast to on "cpu" or "cuda", or None if they do not."""
    return training.autocast_dtype(_device(device_type))


def get_rng_state(device: Any = "cpu") -> Tensor:
    """A copy of the state of the default generator for `device`, as a tensor of bytes."""
    return training.rng_state(device)


def set_rng_state(state: object, device: Any = "cpu") -> None:
    """Restores the default generator for `device` to a state from `get_rng_state`."""
    training.set_rng_state(shared(state), device)


# Stands where a tensor has been taken out of a nested value.
_GAP = object()
_FIELDS = "__dataclass_fields__"


def _mapped(value: Any, change: Callable[[Any], Any], in_objects: bool) -> Any:
    """A copy of `value`, with `change` applied to each item of its tuples, lists and dicts.

    With `in_objects`, it also copies and looks inside dataclasses and subclasses of `dict`.
    """

    def inner(item: Any) -> Any:
        return _mapped(item, change, in_objects)

    if type(value) is dict:
        return {key: inner(item) for key, item in value.items()}
    if type(value) in (tuple, list):
        return type(value)(map(inner, value))
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return type(value)(*map(inner, value))
    if not in_objects or not (isinstance(value, dict) or hasattr(type(value), _FIELDS)):
        return change(value)
    import copy

    result = copy.copy(value)
    if isinstance(value, dict):
        for key, item in value.items():
            result[key] = inner(item)
    else:
        for name in filter(lambda name: hasattr(value, name), getattr(value, _FIELDS)):
            object.__setattr__(result, name, inner(getattr(value, name)))  # even if it is frozen
    return result


def _apart(value: Any, in_objects: bool = False) -> tuple[Any, list[Tensor]]:
    """`value` with a gap in place of each tensor, and those tensors."""
    tensors: list[Tensor] = []

    def take(item: Any) -> Any:
        if not isinstance(item, Tensor):
            return item
        tensors.append(item)
        return _GAP

    return _mapped(value, take, in_objects), tensors


def _filled(frame: Any, tensors: Iterator[Tensor], in_objects: bool = False) -> Any:
    """The reverse of `_apart`."""
    return _mapped(frame, lambda item: next(tensors) if item is _GAP else item, in_objects)


def checkpoint(
    function: Callable[..., Any],
    /,
    *args: Any,
    preserve_rng_state: bool = True,
    use_reentrant: bool | None = None,
    **kwargs: Any,
) -> Any:
    """Returns `function(*args, **kwargs)`, and frees its intermediate results to save memory.

    The backward pass runs `function` again, with the same autocast and, if `preserve_rng_state` is
    set, the same random numbers. So it must do the same work each time, and must not write to its
    arguments. Gradients also reach any other tensors that it uses, such as a model's weights.

    The result may be a tensor, or tuples, lists, dicts and dataclasses of them. A tensor that
    leaves `function` in any other way keeps its intermediate results. `use_reentrant` is ignored.
    """
    arguments, inputs = _apart((args, kwargs))
    first_result: list[Any] = []

    def run(tensors: tuple[Tensor, ...]) -> list[Tensor]:
        positional, keywords = _filled(arguments, iter(tensors))
        result, outputs = _apart(function(*positional, **keywords), in_objects=True)
        first_result[:] = first_result or [result]
        return outputs

    outputs = training.checkpoint(run, inputs, bool(preserve_rng_state))
    return _filled(first_result[0], iter(outputs), in_objects=True)
