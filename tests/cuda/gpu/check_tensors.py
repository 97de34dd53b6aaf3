"""Tensors on a GPU: their memory, their values and their gradients."""

import ctypes
import subprocess
import sys
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gpu_demo
import tensorx as tx
import torch
from gpu_rig import DEVICE, DRIVER, Foreign, assert_computed, needs_gpu, needs_values, on_gpu

WITHOUT_PYTORCH = """
import ctypes, glob, sys, types
import tensorx as tx

driver, context, address = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_void_p()
assert tx.cuda.memory_stats().active_bytes == 0
assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
assert driver.cuCtxSetCurrent(context) == 0
assert driver.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(2)) == 0
assert driver.cuMemcpyHtoDAsync_v2(address, b"ab", ctypes.c_size_t(2), None) == 0
described = dict(version=3, shape=(2,), typestr="|u1", data=(address.value, False), stream=1)
x = tx.cuda.from_array_interface(types.SimpleNamespace(__cuda_array_interface__=described))
assert tx.from_dlpack(x).tolist() == list(b"ab")
assert "libtorch" not in open("/proc/self/maps").read()

tx.ones((2,)).set_requires_grad(True).sum().backward()
assert x.copy().tolist() == list(b"ab")
assert "torch" not in sys.modules
if any(glob.glob(folder + "/nvidia/*/lib/libnvrtc-builtins.so*") for folder in sys.path):
    assert "libnvrtc-builtins" in open("/proc/self/maps").read()
"""


@needs_gpu
class Memory(unittest.TestCase):
    def test_cuda_is_found_after_cpu_work_and_libtorch_is_loaded_only_for_an_operator(self):
        subprocess.run(
            [sys.executable, "-c", WITHOUT_PYTORCH], cwd=Path(__file__).parent, check=True
        )

    def test_both_protocols_share_memory_both_ways(self):
        theirs = on_gpu([[1, 2, 3], [4, 5, 6]], torch.int16).T
        for ours in [tx.from_dlpack(theirs), tx.cuda.from_array_interface(theirs)]:
            self.assertEqual((ours.device, ours.dtype, ours.strides), ("cuda:0", "int16", (1, 3)))
            self.assertEqual(ours.tolist(), [[1, 4], [2, 5], [3, 6]])
            described = Foreign(theirs, **ours.__cuda_array_interface__)
            for back in [torch.from_dlpack(ours), torch.as_tensor(described, device="cuda:0")]:
                self.assertEqual((back.data_ptr(), back.stride()), (theirs.data_ptr(), (1, 3)))

    def test_pinned_memory_is_pinned_for_pytorch_too(self):
        pinned = tx.tensor([1.0, 2.0]).pin_memory()
        self.assertTrue(pinned.is_pinned() and torch.from_dlpack(pinned).is_pinned())
        self.assertEqual(pinned.to_device("cuda:0").tolist(), [1.0, 2.0])

    def test_a_thread_with_no_context_tells_each_kind_of_memory(self):
        memory, pinned, managed = on_gpu([1.0]), torch.ones(1).pin_memory(), ctypes.c_void_p()
        self.assertEqual(DRIVER.cuMemAllocManaged(ctypes.byref(managed), ctypes.c_size_t(4), 1), 0)
        self.addCleanup(DRIVER.cuMemFree_v2, managed)
        addresses = {2: memory.data_ptr(), 3: pinned.data_ptr(), 13: managed.value}
        for device_type, address in addresses.items():
            with ThreadPoolExecutor(1) as fresh:
                array = Foreign(memory, data=(address, False))
                ours = fresh.submit(tx.cuda.from_array_interface, array).result()
            self.assertEqual(ours.__dlpack_device__(), (device_type, 0))


@needs_values
class Values(unittest.TestCase):
    def test_operators_and_gradients_are_pytorchs(self):
        def loss(x):
            return (x.matmul(x).tanh() + x).softmax(1).log().sum()

        theirs = torch.randn(8, 8, device=DEVICE)
        ours = tx.from_dlpack(theirs).set_requires_grad(True)
        theirs = theirs.clone().requires_grad_()
        for x in (ours, theirs):
            loss(x).backward()
        torch.testing.assert_close(torch.from_dlpack(ours.grad), theirs.grad)

    def test_a_kernel_is_compiled_at_run_time_with_no_pytorch_imported(self):
        code = f"import tensorx as tx; print(tx.call('i0', tx.zeros(1, device='{DEVICE}')).item())"
        printed = subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parent)
        self.assertAlmostEqual(float(printed), 1, places=5)

    def test_the_demo_learns(self):
        self.assertGreaterEqual(gpu_demo.accuracy_on(DEVICE), 0.95)


@needs_gpu
class Kernels(unittest.TestCase):
    def test_one_seed_draws_the_same_numbers(self):
        tx.cuda.manual_seed_all(3)
        ours = tx.randn((5,), device="cuda:0")
        torch.cuda.manual_seed_all(3)
        assert_computed(ours, torch.randn(5, device="cuda:0"), rtol=0, atol=0)

    def test_reversed_and_misaligned_memory_is_read_right(self):
        values = torch.arange(6.0)
        for skew in (0, 1):
            raw = torch.cat([torch.zeros(skew, dtype=torch.uint8), values.view(torch.uint8)]).cuda()
            first = (raw.data_ptr() + skew + 2 * 4, False)
            array = Foreign(raw, data=first, typestr="<f4", shape=(2, 3), strides=(12, -4))
            doubled = tx.cuda.from_array_interface(array) * 2
            assert_computed(doubled, (values.view(2, 3).flip(1) * 2).cuda())
