"""Turning autograd's recording off and on, and differentiable functions from callables."""

from __future__ import annotations

from _thread import get_ident

from ._native import Tensor, attach_backward, is_grad_enabled, set_grad_enabled

# Importing `typing` would take longer than all the rest of `import tensorx`.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, ParamSpec, TypeVar

    _Params = ParamSpec("_Params")
    _Result = TypeVar("_Result")


class ThreadMode:
    """A `with` block, or a decorator, that puts the calling thread in a mode."""

    def __init__(self) -> None:
        # Several threads may be inside one object at once, so each has its own stack.
        self._undoings: dict[int, list[Callable[[], None]]] = {}

    def _set(self) -> Callable[[], None]:
        """Sets the mode, and gives what undoes that."""
        raise NotImplementedError

    def __enter__(self) -> None:
        undo = self._set()
        self._undoings.setdefault(get_ident(), []).append(undo)

    def __exit__(self, *exception: object) -> None:
        # A generator may be closed by a thread that never entered the block. Leave that one alone.
        if undoings := self._undoings.get(get_ident()):
            undoings.pop()()
            if not undoings:
                del self._undoings[get_ident()]

    def __call__(self, function: Callable[_Params, _Result]) -> Callable[_Params, _Result]:
        import functools
        import inspect

        kinds = inspect.isgeneratorfunction, inspect.iscoroutinefunction, inspect.isasyncgenfunction
        if any(is_kind(function) for is_kind in kinds):
            raise TypeError(
                f"{type(self).__name__} cannot decorate a generator or a coroutine, whose body "
                "runs after the call has returned; use a `with` block inside it"
            )

        @functools.wraps(function)
        def in_mode(*args: _Params.args, **kwargs: _Params.kwargs) -> _Result:
            with self:
                return function(*args, **kwargs)

        return in_mode


class _GradMode(ThreadMode):
    _enabled: bool

    def _set(self) -> Callable[[], None]:
        before = is_grad_enabled()
        set_grad_enabled(self._enabled)
        return lambda: set_grad_enabled(before)


class no_grad(_GradMode):
    """A `with` block, or a decorator, in which autograd does not record this thread's operators."""

    _enabled = False


class enable_grad(_GradMode):
    """A `with` block, or a decorator, that turns recording back on inside `no_grad`."""

    _enabled = True


def custom_function(
    forward: Callable[..., object], backward: Callable[..., object]
) -> Callable[..., Any]:
    """Makes a differentiable function of tensors from a forward and a backward function.

    `forward(*inputs)` runs with recording off, and returns one output or a tuple of them.
    `backward(inputs, outputs, grad_outputs)` gets three tuples, and returns one gradient for each
    input, or None for zero. Both may return tensors or any other arrays. Keyword arguments of a
    call are passed on to both, and get no gradient. An exception from either reaches you unchanged.

    `backward` must not write to its arguments. The backward pass fails if an input or an output has
    changed since the forward pass.

    A second derivative works if `backward` uses only tensorx's operators, and raises an error
    otherwise. Whatever `backward` computes under `no_grad` counts as a constant, with no error.
    """
    for name, given in ("forward", forward), ("backward", backward):
        if not callable(given):
            raise TypeError(
                f"custom_function: argument `{name}`: expected a function, "
                f"got {type(given).__name__}"
            )

    def function(*inputs: Tensor, **settings: object) -> Tensor | tuple[Tensor, ...]:
        for index, given in enumerate(inputs):
            if not isinstance(given, Tensor):
                raise TypeError(
                    f"a custom function's input {index} is a {type(given).__name__}, not a "
                    "tensor; pass anything else by keyword"
                )
        with no_grad():
            outputs = forward(*inputs, **settings)
        attached = attach_backward(inputs, outputs, lambda *saved: backward(*saved, **settings))
        return attached if isinstance(outputs, tuple | list) else attached[0]

    return function
