"""A slow kernel on one stream, read from another. Each route runs once with its wait taken out,
where it must read the stale value: that shows that the check can fail."""

import unittest

import tensorx as tx
import torch
from gpu_rig import Foreign, needs_gpu, on_gpu, slow_kernel_on

STALE, FRESH = [1.0], [2.0]


class Producer:
    """Exports a tensor as a library would whose own current stream is `stream`."""

    def __init__(self, tensor, stream, waits):
        self.tensor, self.stream, self.waits = tensor, stream, waits
        self.__dlpack_device__ = tensor.__dlpack_device__

    def __dlpack__(self, *, stream, **options):
        with torch.cuda.stream(self.stream):
            return self.tensor.__dlpack__(stream=stream if self.waits else -1, **options)


@needs_gpu
class Streams(unittest.TestCase):
    def setUp(self):
        self.writer, self.reader = torch.cuda.Stream(0), torch.cuda.Stream(0)

    def assert_only_the_wait_gives_fresh_values(self, take):
        """`take(memory, waits)` gives a tensor on `memory` for the reader's stream to read."""
        for waits, expected in [(True, FRESH), (False, STALE)]:
            memory, fresh, seen = on_gpu(STALE), on_gpu(FRESH), tx.from_dlpack(on_gpu([0.0]))
            with slow_kernel_on(self.writer):
                with torch.cuda.stream(self.writer):
                    memory.copy_(fresh)
                with tx.cuda.Stream.adopt(self.reader):
                    seen.copy_(taken := take(memory, waits))
            self.assertEqual(taken.data_ptr(), memory.data_ptr())
            self.assertEqual(seen.tolist(), expected, f"with waits={waits}")

    def test_an_import_asks_the_producer_to_order_our_stream(self):
        self.assert_only_the_wait_gives_fresh_values(
            lambda memory, waits: tx.from_dlpack(Producer(memory, self.writer, waits))
        )

    def test_an_export_orders_the_consumers_stream(self):
        def take(memory, waits):
            with torch.cuda.stream(self.writer):
                ours = tx.from_dlpack(memory)
                stream = self.reader.cuda_stream if waits else -1
                capsule = ours.__dlpack__(stream=stream)
            return tx.cuda.from_array_interface(Foreign(torch.from_dlpack(capsule)))

        self.assert_only_the_wait_gives_fresh_values(take)

    def test_the_array_interface_names_the_stream_to_wait_for(self):
        def take(memory, waits):
            with torch.cuda.stream(self.writer):
                described = tx.from_dlpack(memory).__cuda_array_interface__
            self.assertEqual(described["stream"], self.writer.cuda_stream)
            described["stream"] = described["stream"] if waits else None
            return tx.cuda.from_array_interface(Foreign(memory, **described))

        self.assert_only_the_wait_gives_fresh_values(take)

    def test_one_stream_waits_for_another(self):
        def take(memory, waits):
            if waits:
                tx.cuda.current_stream().wait_for(self.writer)
            return tx.from_dlpack(memory)

        self.assert_only_the_wait_gives_fresh_values(take)

    def test_memory_released_early_goes_back_only_after_our_work(self):
        memory, seen, was_idle = on_gpu(FRESH), tx.from_dlpack(on_gpu(STALE)), []

        def deleter():
            was_idle.append(self.reader.query())

        with slow_kernel_on(self.reader):
            with tx.cuda.Stream.adopt(self.reader):
                seen.copy_(tx.cuda.from_array_interface(Foreign(memory, deleter)))
            self.assertEqual(was_idle, [])
        tx.cuda.synchronize()
        self.assertEqual(was_idle, [True])
        self.assertEqual(seen.tolist(), FRESH)

    def test_the_current_stream_is_pytorchs(self):
        self.assertEqual(tx.cuda.current_stream().handle, 1)
        with tx.cuda.Stream() as ours:
            self.assertEqual(torch.cuda.current_stream().cuda_stream, ours.handle)
            with torch.cuda.stream(self.writer):
                self.assertEqual(tx.cuda.current_stream(), tx.cuda.Stream.adopt(self.writer))
            self.assertEqual(tx.cuda.current_stream(), ours)
        self.assertEqual(torch.cuda.current_stream(), torch.cuda.default_stream())
