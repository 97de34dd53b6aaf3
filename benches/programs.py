"""Exported programs from Python, and their loading. usage: programs.py ARCHIVES PEERS LOADER

The folders are those of program_models.py, and LOADER is load_program.cpp.
"""

import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime  # type: ignore[import-not-found]
import tensorx
import torch
from program_models import ACTIVATIONS, large_inputs, large_model, network
from ratio import compare, statement


def small_network(activation: str, archives: Path, peers: Path) -> None:
    program, model = tensorx.Program(archives / f"{activation}.pt2"), network(activation)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(peers / f"{activation}.onnx", options)
    for batch in 1, 64:
        x = torch.randn(batch, 16)
        own_x, feed = tensorx.from_dlpack(x), {"x": x.numpy()}
        for theirs in model(x).numpy(), session.run(None, feed)[0]:
            np.testing.assert_allclose(np.from_dlpack(program(own_x)), theirs, atol=1e-5)
        ours = statement("f(x)", 50, f=program, x=own_x)
        work = f"{activation} network, Python, batch {batch}"
        compare(work, "PyTorch eager", ours, statement("f(x)", 50, f=model, x=x), 201)
        peer = statement("f(None, x)", 50, f=session.run, x=feed)
        compare(work, "ONNX Runtime", ours, peer, 201)


def large(name: str, archive: Path) -> None:
    program, model, inputs = tensorx.Program(archive), large_model(name), large_inputs(name)
    own_inputs = [tensorx.from_dlpack(tensor) for tensor in inputs]
    ours = statement("f(*x)", 1, f=program, x=own_inputs)
    compare(
        f"{name}, batch 1", "PyTorch eager", ours, statement("f(*x)", 1, f=model, x=inputs), 101
    )

    def peaks(*arguments: str | Path) -> list[float]:
        script = Path(__file__).with_name("peak_memory.py")
        printed = subprocess.check_output([sys.executable, script, name, *arguments])
        return [int(word) / 1024 for word in printed.split()]

    kinds = "peak memory", "memory that runs add"
    for kind, own, other in zip(kinds, peaks(archive), peaks(), strict=True):
        work = f"{name}, {kind}"
        print(f"{work:36} {own / other:5.2f} {own:26.1f} MiB against {other:9.1f}  PyTorch eager")


def until_it_prints(*command: str | Path) -> Callable[[], float]:
    def nanoseconds() -> float:
        start = time.perf_counter_ns()
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            assert process.stdout and process.stdout.readline() == b"loaded\n"
            return time.perf_counter_ns() - start

    return nanoseconds


def loading(archive: Path, loader: Path) -> None:
    code = "import sys, torch; torch.export.load(sys.argv[1]); print('loaded', flush=True)"
    ours, peer = (
        until_it_prints(loader, archive),
        until_it_prints(sys.executable, "-c", code, archive),
    )
    compare("ResNet-18, load in a new process", "import torch, torch.export.load", ours, peer, 3)
    ours, peer = (
        statement("f(x)", 1, f=f, x=archive) for f in (tensorx.Program, torch.export.load)
    )
    compare("ResNet-18, load", "torch.export.load", ours, peer, 15)


def main(archives: Path, peers: Path, loader: Path) -> None:
    torch.set_num_threads(1)
    with torch.no_grad():
        for activation in ACTIVATIONS:
            small_network(activation, archives, peers)
        for name in "ResNet-18", "MiniLM":
            large(name, archives / f"{name}.pt2")
    loading(archives / "ResNet-18.pt2", loader)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
