"""Training in several processes. `tensorx` exports the names in `__all__`."""

from __future__ import annotations

from ._native import training
from ._optimizers import listed

__all__ = ["average_gradients", "broadcast_parameters"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeAlias

    from ._optimizers import _Tensors

    _Collective: TypeAlias = Callable[[str, memoryview, int], object]


def _on_every_rank(
    call: Callable[..., None], params: _Tensors, collective: _Collective, *settings: float
) -> None:
    """Runs `call(params, *settings, exchange)`, where `exchange` wraps `collective`."""
    has_met = False

    def exchange(operation: str, data: bytearray, item: Any, root: int) -> None:
        nonlocal has_met
        has_met = True
        collective(operation, memoryview(data).cast(item), root)

    try:
        call(listed(params), *settings, exchange)
    except Exception:
        # If a bad argument never reached the library, the other ranks are still waiting.
        if not has_met:
            training.withdraw(exchange)
        raise


def broadcast_parameters(
    params: _Tensors, root: int = 0, *, collective: _Collective, bucket_bytes: int = 16 << 20
) -> None:
    """Overwrites `params` on every rank with the values that they have on rank `root`.

    Every rank must call it. If their parameters differ in shape or dtype, all of them raise.

    You supply the communication. Every rank gets the same series of calls
    `collective(operation, data, root)`, and must change the memoryview `data` in place:

    - for "max" and "sum", each element becomes the largest or the sum over all the ranks;
    - for "broadcast", the data becomes that of rank `root`.

    What `collective` returns is ignored. `data.format` is "q", "f", "d" or "B", and tensors are
    packed into `data` about `bucket_bytes` at a time.
    """
    _on_every_rank(training.broadcast, params, collective, root, bucket_bytes)


def average_gradients(
    params: _Tensors, weight: float = 1, *, collective: _Collective, bucket_bytes: int = 16 << 20
) -> None:
    """Replaces the gradient of each of `params` by its weighted mean over the ranks.

    Every rank must call it. `weight` is this rank's share, such as the size of its batch. A rank
    that lacks a gradient counts it as zero. See `broadcast_parameters` for the other arguments.
    """
    _on_every_rank(training.average, params, collective, weight, bucket_bytes)
