"""Training in several processes. `tensorx` exports the names in `__all__`."""

from __future__ import annotations

from ._native import training
from ._optimizers import _listed

__all__ = ["average_gradients", "broadcast_parameters"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeAlias

    from ._optimizers import _Tensors

    _Collective: TypeAlias = Callable[[str, memoryview, int], object]


def _together(
    call: Callable[..., None], params: _Tensors, collective: _Collective, *settings: float
) -> None:
    has_met = False

    def exchange(operation: str, data: bytearray, item: Any, root: int) -> None:
        nonlocal has_met
        has_met = True
        collective(operation, memoryview(data).cast(item), root)

    try:
        call(_listed(params), *settings, exchange)
    except Exception:
        # After a bad argument, the other ranks are still waiting for this one.
        if not has_met:
            training.withdraw(exchange)
        raise


def broadcast_parameters(
    params: _Tensors, root: int = 0, bucket_bytes: int = 16 << 20, *, collective: _Collective
) -> None:
    """Overwrites every rank's `params` with the values of rank `root`'s. Every rank must call it.

    `collective(operation, data, root)` changes the memoryview `data` in place, together with the
    other ranks. For "max" and "sum" each element becomes the largest or the sum of the ranks', and
    for "broadcast" that of rank `root`. If the ranks' parameters do not match, all of them fail.
    """
    _together(training.broadcast, params, collective, root, bucket_bytes)


def average_gradients(
    params: _Tensors, weight: float = 1, bucket_bytes: int = 16 << 20, *, collective: _Collective
) -> None:
    """Replaces each gradient by its mean over the ranks, in which this rank counts `weight` times.

    The rest is as for `broadcast_parameters`.
    """
    _together(training.average, params, collective, weight, bucket_bytes)
