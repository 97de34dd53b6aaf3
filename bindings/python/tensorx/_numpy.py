"""NumPy's functions on tensors, other than its ufuncs.

Left alone, NumPy would call a tensor's method of the same name, which has PyTorch's meaning.
"""

from typing import Any

from ._native import Tensor, is_grad_enabled

# These write to their first argument.
WRITE_TO_FIRST = {"copyto", "fill_diagonal", "place", "put", "put_along_axis", "putmask"}
# These read only the shape, so they work on any device and dtype.
FROM_SHAPE = {"ndim", "shape", "size"}


def apply(function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """Calls NumPy's `function`, with an array on the same memory in place of each tensor."""
    import numpy

    name = function.__name__
    written = [kwargs.get("out"), *(args[:1] if name in WRITE_TO_FIRST else [])]
    if any(isinstance(output, Tensor) for output in written):
        raise TypeError(
            "a NumPy function cannot write to a tensor; use an in-place operator, "
            "or np.asarray(tensor)"
        )

    def as_array(value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(as_array, value))
        if not isinstance(value, Tensor):
            return value
        if name in FROM_SHAPE:
            return numpy.broadcast_to(0, value.shape)
        if hasattr(Tensor, name) and value.requires_grad and is_grad_enabled():
            raise TypeError(
                f"NumPy would drop the tensor's gradient; use tensorx.{name}, "
                "or pass tensor.detach()"
            )
        return numpy.asarray(value)

    # Calling `function` itself would come back here, if a tensor is inside some other container.
    implementation = getattr(function, "_implementation", function)
    return implementation(*as_array(args), **{key: as_array(v) for key, v in kwargs.items()})
