"""Time per operator on GPU 0, from Python, beside PyTorch's."""

import time
import unittest
from collections.abc import Callable
from typing import Any

import tensorx as tx
import torch
from gpu_rig import SIMULATED, needs_gpu

OPERATORS: dict[str, Callable[[Any], object]] = {
    "add": lambda x: x.add(x),
    "relu": lambda x: x.relu(),
    "transpose": lambda x: x.transpose(0, 1),
}
if not SIMULATED:
    OPERATORS |= {"softmax": lambda x: x.softmax(1), "matmul": lambda x: x.matmul(x)}
CALLS, ROUNDS = (2, 1) if SIMULATED else (500, 7)


def microseconds(operator: Callable[[Any], object], x: object) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(CALLS):
        operator(x)
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / CALLS * 1e6


def report() -> None:
    print(f"\nMicroseconds a call, best of {ROUNDS} rounds of {CALLS}")
    print(f"{'float32':24}{'tensorx':>10}{'PyTorch':>10}{'ratio':>8}")
    for side in (4, 1024):
        theirs = torch.zeros(side, side).to("cuda:0")
        ours = tx.from_dlpack(theirs)
        for name, operator in OPERATORS.items():
            rounds = [[microseconds(operator, x) for x in (ours, theirs)] for _ in range(ROUNDS)]
            own, peer = map(min, zip(*rounds, strict=True))
            print(f"{f'{name} {side}x{side}':24}{own:10.2f}{peer:10.2f}{own / peer:8.2f}")


@needs_gpu
class Timings(unittest.TestCase):
    def runTest(self) -> None:
        report()
