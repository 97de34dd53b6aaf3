"""Every typed operator, given each argument wrong in turn, raises or gives a result.

Each operator runs in a forked child, so that a crash is reported with the call that caused it.
"""

import itertools
import math
import os
import resource
import signal
import warnings

import pytest
import tensorx
import torch
from test_typed import as_tensorx, call, mapped, tensors_in
from typed_cases import CASES

EXTREMES = [0, -1, 2, -7, 2**31, -(2**31) - 1, 2**62, 2**63 - 1, -(2**63)]
REFUSALS = (ValueError, IndexError, TypeError, NotImplementedError, MemoryError, OverflowError)


def wrong(value, longest):
    if isinstance(value, torch.Tensor):
        shapes = [(), (0,), (1,), (*value.shape, 1), value.shape[1:]]
        # A kernel that trusts the largest of these leaves its memory far enough to crash.
        for dim, size in itertools.product(range(value.ndim), [0, 1, 23, longest]):
            shapes.append((*value.shape[:dim], size, *value.shape[dim + 1 :]))
        others = [torch.ones(shape, dtype=value.dtype) for shape in shapes]
        others += [
            value.to(dtype) for dtype in [torch.float64, torch.int64, torch.bool, torch.cfloat]
        ]
        fills = [math.nan, math.inf] if value.is_floating_point() else [-1, 99, -(2**63)]
        return others + [
            torch.full_like(value, fill) for fill in fills if value.dtype != torch.bool
        ]
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, int):
        return EXTREMES
    if isinstance(value, float):
        return [0.0, -1.0, math.nan, math.inf]
    if isinstance(value, list) and value:
        ends = [[*value[:-1], other] for other in wrong(value[-1], longest)]
        return [
            [],
            value[:-1],
            value * 2,
            *ends,
            *([other, *value[1:]] for other in wrong(value[0], longest)),
        ]
    return ["", "é->"] if isinstance(value, str) else []


def differentiate(name, args):
    leaves = mapped(lambda t: t.set_requires_grad(t.dtype.startswith("float")), args)
    for result in tensors_in(call(name, leaves))[:3]:
        result.backward(result.ones_like(), True)


def try_every_mistake(name, log):
    # A long sequence is no mistake, and its graph alone would reach the cap on memory.
    longest = 500 if name in ("gru", "lstm") else 20_000
    for case in (CASES[name][0], CASES[name][-1]):
        for position, value in enumerate(case.args):
            for other in wrong(value, longest):
                args = [*case.args[:position], other, *case.args[position + 1 :]]
                log.write_text(f"argument {position} = {other!r}")
                for attempt in call, differentiate:
                    try:
                        attempt(name, as_tensorx(args))
                    except REFUSALS as error:
                        assert str(error)
                        break


@pytest.mark.parametrize("name", CASES)
def test_no_mistake_crashes_hangs_or_leaks(name, tmp_path):
    log = tmp_path / "last call"
    tensorx.ones([1])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        child = os.fork()
        if child == 0:
            try:
                signal.alarm(120)
                # PyTorch makes the inputs, and would wait for workers that the fork left behind.
                torch.set_num_threads(1)
                mapped = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()  # noqa: SIM115
                resource.setrlimit(resource.RLIMIT_AS, (mapped + 2**29,) * 2)
                handles = tensorx.live_tensor_count()
                try_every_mistake(name, log)
                os._exit(int(tensorx.live_tensor_count() > handles))
            except BaseException as error:
                log.write_text(f"{log.read_text()}: {error!r}")
            finally:
                os._exit(2)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 0, log.read_text()
