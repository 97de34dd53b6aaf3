"""Times the C examples beside Python's PyTorch, in one process, on one libtorch."""

import ctypes
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import timm
import torch
from digits_in_pytorch import Trainer
from huggingface_hub import hf_hub_download
from model_builds import build
from sklearn.datasets import load_digits

Work = Callable[[], object]


def nanoseconds(work: Work, repeats: int) -> float:
    start = time.perf_counter_ns()
    for _ in range(repeats):
        work()
    return (time.perf_counter_ns() - start) / repeats


def compare(name: str, ours: Work, peer: Work, repeats: int, rounds: int = 101) -> None:
    """Prints the median ratio and its quartiles. Rounds alternate in order."""
    times: dict[Work, list[float]] = {ours: [], peer: []}
    for number in range(rounds + 3):
        for work in (ours, peer) if number % 2 else (peer, ours):
            times[work].append(nanoseconds(work, repeats))
    own, other = times[ours][3:], times[peer][3:]
    low, middle, high = statistics.quantiles(a / b for a, b in zip(own, other, strict=True))
    print(
        f"{name:36} {middle:5.2f} ({low:.2f} to {high:.2f})  {statistics.median(own):10.0f} ns"
        f" against {statistics.median(other):10.0f}  Python PyTorch",
        flush=True,
    )


class Examples:
    """The examples' C functions, which raise on a failure."""

    def __init__(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            sources, path = ["resnet/resnet.c", "mpi/network.c"], Path(folder, "examples.so")
            self.library = ctypes.CDLL(build("cc", sources, path, "-O2", "-shared", "-fPIC"))
        self.library.tx_last_error.restype = ctypes.c_char_p

    def call(self, name: str, *arguments: object) -> None:
        if getattr(self.library, name)(*arguments) != 0:
            raise RuntimeError(self.library.tx_last_error().decode())

    def handle_of(self, tensor: torch.Tensor) -> ctypes.c_void_p:
        capsule, handle = ctypes.py_object(tensor.__dlpack__()), ctypes.c_void_p()
        ctypes.pythonapi.PyCapsule_GetPointer.restype = ctypes.c_void_p
        pointer = ctypes.c_void_p(ctypes.pythonapi.PyCapsule_GetPointer(capsule, b"dltensor"))
        ctypes.pythonapi.PyCapsule_SetName(capsule, USED)
        self.call("tx_from_dlpack_legacy", pointer, ctypes.byref(handle))
        return handle


# A capsule keeps the address of its name.
USED = b"used_dltensor"
# More than either example's struct takes.
Struct = ctypes.c_void_p * 256


def bench_resnet(c: Examples) -> None:
    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    net, image, logits = Struct(), torch.randn(1, 3, 224, 224), ctypes.c_void_p()
    c.call(
        "resnet_load", hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors").encode(), net
    )
    handle = c.handle_of(image)

    def ours() -> None:
        c.call("resnet_forward", net, handle, ctypes.byref(logits))
        c.library.tx_release(logits)

    def peer() -> None:
        with torch.inference_mode():
            model(image)

    compare("ResNet-18, batch 1", ours, peer, repeats=1)
    c.library.resnet_release(net)
    c.library.tx_release(handle)


def bench_digits(c: Examples, rows: int) -> None:
    digits = load_digits()
    images = torch.tensor(digits.data[:rows] / 16, dtype=torch.float32).contiguous()
    labels = torch.tensor(digits.target[:rows], dtype=torch.int64)
    net, trainer, handles = Struct(), Trainer(), [c.handle_of(images), c.handle_of(labels)]
    c.call("network_init", net, ctypes.c_uint64(0))

    def ours() -> None:
        c.call("network_backward", net, *handles)
        c.call("network_update", net)

    compare(f"digits training step, batch {rows}", ours, lambda: trainer.step(images, labels), 5)
    c.library.network_release(net)
    for handle in handles:
        c.library.tx_release(handle)


if __name__ == "__main__":
    torch.set_num_threads(1)
    examples = Examples()
    bench_resnet(examples)
    bench_digits(examples, 64)
    bench_digits(examples, 1437)
