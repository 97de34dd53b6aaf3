"""Runs a large model in this process, and prints its peak and what the runs added to it, in KiB.

usage: peak_memory.py NAME [ARCHIVE]. With no archive, PyTorch runs the model.
"""

import ctypes
import re
import sys
from collections.abc import Callable
from pathlib import Path

import tensorx
import torch
from program_models import large_inputs, large_model


def kibibytes(field: str) -> int:
    return int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0])


def main(name: str, archive: str | None = None) -> None:
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    model: Callable[..., object] = tensorx.Program(archive) if archive else large_model(name)
    # A mapped weight takes no memory until it is read.
    for weight in model.state_dict().values():  # type: ignore[attr-defined]
        weight.sum()
    # Else the runs would fill, unseen, what loading has freed.
    ctypes.CDLL(None).malloc_trim(0)
    inputs, before = large_inputs(name), kibibytes("VmRSS")
    Path("/proc/self/clear_refs").write_text("5")
    for _ in range(5):
        model(*inputs)
    print(kibibytes("VmHWM"), kibibytes("VmHWM") - before)


if __name__ == "__main__":
    main(*sys.argv[1:])
