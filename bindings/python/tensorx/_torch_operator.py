"""A defined operator in Python's PyTorch. The library registers it; this adds a rule for vmap."""

import importlib
import threading
from typing import Any

from ._kernels import described
from ._native import kernels

LOCK = threading.Lock()
BATCHED: set[str] = set()


def operator_named(name: str) -> Any:
    # Import it first, so that the library finds this PyTorch's libtorch already loaded.
    torch: Any = importlib.import_module("torch")
    definition = described(name)
    kernels.offer(definition["name"])
    with LOCK:
        add_batching(torch, definition)
    return in_torch_ops(torch, name)


def in_torch_ops(torch: Any, name: str) -> Any:
    found = torch.ops
    for part in name.replace("::", ".").split("."):
        found = getattr(found, part)
    return found


def add_batching(torch: Any, definition: dict[str, Any]) -> None:
    name, backward = definition["name"], definition["backward"]
    if name in BATCHED:
        return
    BATCHED.add(name)
    loop_under_vmap(torch, name)
    if definition["backward_is_kernel"]:
        loop_under_vmap(torch, backward)
    elif backward is not None:
        add_batching(torch, described(backward))


def loop_under_vmap(torch: Any, name: str) -> None:
    """Makes vmap call the operator once for each item of the batch.

    PyTorch's own fallback does that too, but it warns at each call and refuses an empty batch.
    """
    operator = in_torch_ops(torch, name if "." in name else f"{name}.default")
    if any(p.kwarg_only and str(p.type) == "Tensor" for p in operator._schema.arguments):
        return  # PyTorch takes no rule for such an operator.

    def rule(info: Any, dims: Any, *args: Any, **keywords: Any) -> Any:
        size = info.batch_size

        def items_of(argument: Any, dim: int | None) -> Any:
            if dim is None:
                return [argument] * max(size, 1)
            # An empty batch takes its results' shapes from one item of zeros.
            return argument.unbind(dim) if size else [argument.sum(dim).to(argument.dtype)]

        items = zip(*map(items_of, args, dims), strict=True)
        results = [operator(*item, **keywords) for item in items]
        if isinstance(results[0], torch.Tensor):
            return torch.stack(results)[:size], 0
        stacked = tuple(torch.stack(each)[:size] for each in zip(*results, strict=True))
        return stacked, (0,) * len(stacked)

    torch.library.register_vmap(operator, rule)
