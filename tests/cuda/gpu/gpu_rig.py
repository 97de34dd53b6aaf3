"""What the checks need of the machine: a slow kernel, foreign memory, and its kind of GPU."""

import contextlib
import ctypes
import io
import os
import unittest
from collections.abc import Callable, Iterator
from typing import Any

import tensorx as tx
import torch

# Either library's word is enough, so that a GPU which tensorx misses fails instead of skipping.
HAS_GPU = tx.cuda.available() or torch.cuda.is_available()
DRIVER = ctypes.CDLL("libcuda.so.1") if HAS_GPU else None
SIMULATED = hasattr(DRIVER, "simulator_hold")
MIB = 1 << 20
ABOUT_A_SECOND = 2_000_000_000
# A rehearsal compares values on the CPU, which tries the checks themselves.
REHEARSAL = bool(os.environ.get("TENSORX_REHEARSAL"))
DEVICE = "cpu" if REHEARSAL else "cuda:0"

needs_gpu = unittest.skipUnless(HAS_GPU, "no GPU")
needs_kernels = unittest.skipIf(SIMULATED, "simulated kernels compute nothing")


def needs_values(checks: Any) -> Any:
    """For checks of what kernels compute on `DEVICE`."""
    return checks if REHEARSAL else needs_gpu(needs_kernels(checks))


def assert_computed(ours: tx.Tensor, theirs: torch.Tensor, **tolerances: Any) -> None:
    """Compares the results of kernels. Those of simulated ones have only a layout to compare."""
    own = torch.from_dlpack(ours.detach())
    assert (own.shape, own.dtype, own.device) == (theirs.shape, theirs.dtype, theirs.device)
    if not (SIMULATED and own.is_cuda):
        torch.testing.assert_close(own, theirs.detach(), **tolerances)


def captured(work: Callable[[], Any]) -> tuple[torch.cuda.CUDAGraph, Any]:
    """Runs `work` to warm up, then captures it. Gives the graph and the captured result."""
    side, graph = torch.cuda.Stream(0), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        work()
    with torch.cuda.graph(graph, stream=side):
        result = work()
    return graph, result


def exported(model: torch.nn.Module, example: torch.Tensor) -> bytes:
    file = io.BytesIO()
    torch.export.save(torch.export.export(model, (example,)), file)
    return file.getvalue()


@contextlib.contextmanager
def slow_kernel_on(stream: torch.cuda.Stream, is_waited_for: bool = False) -> Iterator[None]:
    """Keeps `stream` busy. The block must wait for it if `is_waited_for`, and must not if not."""
    torch.cuda.synchronize()
    if SIMULATED:
        DRIVER.simulator_hold(0, ctypes.c_void_p(stream.cuda_stream), True)
        if is_waited_for:
            DRIVER.simulator_limit_holds(2000)
    else:
        with torch.cuda.stream(stream):
            torch.cuda._sleep(ABOUT_A_SECOND)
    try:
        yield
        assert stream.query() == is_waited_for, f"waited for the slow kernel: {not is_waited_for}"
    finally:
        if SIMULATED:
            DRIVER.simulator_release()
        torch.cuda.synchronize()


def on_gpu(values: list[Any], dtype: torch.dtype = torch.float32) -> torch.Tensor:
    return torch.tensor(values, dtype=dtype).to("cuda:0")


class Foreign:
    """PyTorch's memory as another library's array, which speaks only the array interface."""

    def __init__(
        self, memory: torch.Tensor, deleter: Callable[[], object] | None = None, **changes: Any
    ) -> None:
        self.memory, self.deleter = memory, deleter
        described = {**memory.__cuda_array_interface__, "version": 3, "stream": None}
        self.__cuda_array_interface__ = described | changes

    def __del__(self) -> None:
        if self.deleter:
            self.deleter()
