"""Memory that is dropped while another stream works on it, and after a kernel has failed."""

import subprocess
import sys
import unittest
from pathlib import Path

import tensorx as tx
import torch
from gpu_rig import MIB, Foreign, needs_gpu, on_gpu, slow_kernel_on

AFTER_A_BAD_INDEX = """
import ctypes
import tensorx as tx

x, side = tx.ones((2,), device="cuda:0"), tx.cuda.Stream(0)
tx.cuda.record_stream(x, side)
# libtorch itself marks a gradient that crosses streams, and the pinned side of a copy.
weight, pinned = x.copy().set_requires_grad(True), tx.ones((2,)).pin_memory()
doubled, slope = weight * 2, x.copy()
with side:
    product = doubled * weight
product.backward(slope)
tx.call("copy_", x, pinned, True)
try:
    tx.call("index_select", x, 0, tx.tensor([1 << 20], device="cuda:0"))
    getattr(ctypes.CDLL("libcuda.so.1"), "simulator_break", int)(710)
    x.tolist()
except RuntimeError as error:
    print(error)
del x, weight, pinned, doubled, slope, product
print(tx.ones((2,)).sum().item())
"""


@needs_gpu
class Lifetimes(unittest.TestCase):
    def setUp(self):
        self.maker, self.user = torch.cuda.Stream(0), torch.cuda.Stream(0)

    def is_kept_after(self, use, make=lambda: tx.zeros((4,), device="cuda:0")):
        """Whether the allocator still counts a tensor that is dropped while its user is busy."""
        tx.cuda.synchronize()
        before = tx.cuda.active_bytes()
        with torch.cuda.stream(self.maker):
            tensors = [make()]
        with slow_kernel_on(self.user):
            with torch.cuda.stream(self.user):
                use(tensors.pop())
            is_kept = tx.cuda.active_bytes() > before
        tx.cuda.synchronize()
        self.assertEqual(tx.cuda.active_bytes(), before)
        return is_kept

    def test_a_tensor_is_kept_only_if_its_stream_is_recorded(self):
        for make in [
            lambda: tx.zeros((4,), device="cuda:0"),
            lambda: tx.from_torch(on_gpu([0.0])),
            lambda: tx.from_dlpack(on_gpu([0.0])),
        ]:
            self.assertFalse(self.is_kept_after(id, make))
            self.assertTrue(self.is_kept_after(lambda x: tx.cuda.record_stream(x, self.user), make))

    def test_an_export_to_another_stream_is_kept_unasked(self):
        self.assertTrue(self.is_kept_after(torch.from_dlpack))

    def test_foreign_memory_that_leaves_on_another_stream_is_kept_too(self):
        def export(x):
            with torch.cuda.stream(self.maker):
                x.__dlpack__(stream=self.user.cuda_stream)

        self.assertTrue(self.is_kept_after(export, lambda: tx.from_dlpack(on_gpu([0.0]))))

    def test_a_release_blocks_once_much_memory_waits(self):
        memory = on_gpu([0.0])

        def release(size):
            # Nothing reads the elements, so they need not exist.
            tx.cuda.from_array_interface(Foreign(memory, shape=(size // 4,))).narrow(0, 0, 1)

        with slow_kernel_on(self.user, is_waited_for=True):
            release(256 * MIB)
            self.assertFalse(self.user.query())
            release(4)
        tx.cuda.synchronize()

    def test_a_bad_index_is_said_to_end_cuda_and_the_process_goes_on(self):
        command = [sys.executable, "-Wignore", "-c", AFTER_A_BAD_INDEX]
        printed = subprocess.check_output(command, cwd=Path(__file__).parent, text=True)
        self.assertRegex(printed, r"CUDA cannot be used again in this process.*\n2\.0\n$")
