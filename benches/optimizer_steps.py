"""Steps beside torch.optim's, and the memory after many: optimizer_steps.py [ROUNDS]"""

import sys
import timeit
from collections.abc import Callable
from typing import Any

import tensorx
import torch
from ratio import compare

KINDS: dict[str, dict[str, Any]] = {"SGD": {"momentum": 0.9}, "Adam": {}, "AdamW": {}}


def stepper(library: Any, kind: str, count: int, size: int, **options: object) -> Any:
    params = [library.randn([size]).requires_grad_() for _ in range(count)]
    for param in params:
        param.grad = library.randn([size])
    return getattr(getattr(library, "optim", library), kind)(params, **KINDS[kind], **options).step


def timed(step: Callable[[], object]) -> Callable[[], float]:
    return lambda: timeit.timeit(step, number=3) / 3 * 1e9


def main(rounds: int) -> None:
    torch.set_num_threads(1)
    for kind in KINDS:
        ours, peer = (stepper(library, kind, 200, 64) for library in (tensorx, torch))
        compare(f"{kind} step, 200 small tensors", "torch.optim", timed(ours), timed(peer), rounds)
        ours, peer = (
            stepper(tensorx, kind, 8, 1 << 20),
            stepper(torch, kind, 8, 1 << 20, fused=True),
        )
        compare(
            f"{kind} step, 8 large tensors", "torch.optim, fused", timed(ours), timed(peer), rounds
        )
    step = stepper(tensorx, "AdamW", 8, 64)
    timeit.timeit(step, number=100)
    before = tensorx.rss_kb()
    timeit.timeit(step, number=10_000)
    print(f"AdamW, memory gained in 10,000 steps: {tensorx.rss_kb() - before} KiB")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 101)
