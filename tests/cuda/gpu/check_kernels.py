"""Foreign kernels, which must run on their caller's stream with no wait."""

import ctypes
import unittest

import tensorx as tx
import torch
from gpu_rig import DRIVER, captured, needs_gpu, on_gpu, slow_kernel_on

STREAMS = []


def by_the_driver(x, out):
    STREAMS.append(tx.kernel_stream())
    to, source, stream = map(ctypes.c_void_p, [out.data_ptr(), x.data_ptr(), STREAMS[-1]])
    assert DRIVER.cuMemcpyAsync(to, source, ctypes.c_size_t(x.nbytes), stream) == 0


def by_tensorx(x, out):
    STREAMS.append(tx.kernel_stream())
    out.copy_(x)


CALLS = []
for kernel in by_the_driver, by_tensorx:
    name = f"checks::{kernel.__name__}"
    tx.define_operator(f"{name}(Tensor x) -> Tensor", {"cuda": kernel}, "(n)->(n)")
    CALLS.append(lambda x, name=name: tx.call(name, tx.from_torch(x)))
    CALLS.append(lambda x, name=name: tx.torch_operator(name)(x))


@needs_gpu
class Kernels(unittest.TestCase):
    def test_a_kernel_runs_on_its_callers_stream_and_holds_no_memory(self):
        side = torch.cuda.Stream(0)
        for call in CALLS:
            x, fresh = on_gpu([1.0]), on_gpu([2.0])
            with torch.cuda.stream(side):
                call(x)
            with slow_kernel_on(side), torch.cuda.stream(side):
                x.copy_(fresh)
                result = call(x)
                before = tx.cuda.active_bytes()
                call(x)
                self.assertEqual(tx.cuda.active_bytes(), before)
            self.assertEqual((STREAMS[-1], result.tolist()), (side.cuda_stream, [2.0]))

    def test_a_kernel_is_captured(self):
        for call in CALLS:
            x = on_gpu([1.0])
            graph, result = captured(lambda call=call, x=x: call(x))
            x.copy_(on_gpu([2.0]))
            graph.replay()
            self.assertEqual(result.tolist(), [2.0])
