"""Exported and compiled models, beside PyTorch."""

import os
import shutil
import sysconfig
import tempfile
import unittest
from pathlib import Path

import tensorx as tx
import torch
from gpu_rig import (
    DEVICE,
    REHEARSAL,
    assert_computed,
    captured,
    exported,
    needs_values,
    slow_kernel_on,
)


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(4, 4)

    def forward(self, x):
        return self.layer(x).tanh() + torch.arange(4, device=x.device)


def lacking_headers():
    """The missing headers, of those that compiling a package for a GPU needs."""
    from torch.utils.cpp_extension import CUDA_HOME

    toolkit = Path(CUDA_HOME or "$CUDA_HOME", "include/cuda.h")
    headers = toolkit, Path(sysconfig.get_path("include"), "Python.h")
    return [str(header) for header in headers if not header.exists()]


@needs_values
class Programs(unittest.TestCase):
    def test_values_and_gradients_are_pytorchs_on_either_device(self):
        for exported_on, device in (DEVICE, DEVICE), ("cpu", DEVICE), (DEVICE, "cpu"):
            model, x = Model().to(exported_on), torch.randn(3, 4).to(device)
            program = tx.Program(exported(model, x.to(exported_on)), device=device)
            program.set_requires_grad(True)
            ours, theirs = program(x), model.to(device)(x)
            for result in ours, theirs:
                result.sum().backward()
            assert_computed(ours, theirs)
            assert_computed(program.parameters()["layer.weight"].grad, model.layer.weight.grad)

    @unittest.skipUnless(shutil.which(os.environ.get("CXX", "g++")), "no C++ compiler")
    def test_a_compiled_package(self):
        if (lacking := lacking_headers()) and not REHEARSAL:
            self.skipTest("no " + " or ".join(lacking))
        model, x = Model().to(DEVICE).requires_grad_(False), torch.randn(3, 4).to(DEVICE)
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        path = torch._inductor.aoti_compile_and_package(
            torch.export.export(model, (x,)), package_path=f"{folder.name}/model.pt2"
        )
        program, fixed = tx.Program(path, device=DEVICE), tx.from_dlpack(x).to_read_only()
        for given in x, fixed, x.T.contiguous().T:
            assert_computed(program(given), model(x))
        if REHEARSAL:
            return

        side = torch.cuda.Stream(0)
        with torch.cuda.stream(side):
            program(x)
            with slow_kernel_on(side):
                program(x)
                program(x)
        graph, result = captured(lambda: program(x))
        x.normal_()
        graph.replay()
        assert_computed(result, model(x))

        last = torch.cuda.device_count() - 1
        if torch.cuda.get_device_capability(last) == torch.cuda.get_device_capability(0):
            elsewhere = tx.Program(path, device=f"cuda:{last}")
            self.assertEqual(torch.cuda.current_device(), 0)
            assert_computed(elsewhere(x.to(last)).to_device(DEVICE), model(x))
