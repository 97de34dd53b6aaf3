"""tensorx's calls in a CUDA graph of PyTorch's. Each replay must give what PyTorch does."""

import unittest
from concurrent.futures import ThreadPoolExecutor

import tensorx as tx
import torch
from gpu_rig import Foreign, assert_computed, captured, exported, needs_gpu, on_gpu, slow_kernel_on


class Gate(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.linspace(1, 2, 4))

    def forward(self, x):
        return (x * self.weight).tanh() + torch.arange(4, device=x.device)


def read_only(memory):
    return tx.cuda.from_array_interface(Foreign(memory, data=(memory.data_ptr(), True)))


@needs_gpu
class Capture(unittest.TestCase):
    def setUp(self):
        self.x, self.other = on_gpu([0.0] * 4), on_gpu([0.5, -0.25, 0.75, 0.125])

    def assert_replays(self, ours, theirs):
        self.x.zero_()
        graph, result = captured(ours)
        self.x.copy_(self.other)
        graph.replay()
        assert_computed(result, theirs())

    def test_an_operator_on_memory_that_is_taken_during_the_capture(self):
        x = self.x
        for take in [
            lambda: tx.from_dlpack(x),
            lambda: tx.from_torch(x),
            lambda: tx.from_pointer(x.data_ptr(), (4,), dtype="float32", device="cuda:0"),
            lambda: tx.cuda.from_array_interface(x),
            lambda: tx.cuda.from_array_interface(Foreign(x, stream=1)),
        ]:
            self.assert_replays(lambda take=take: take().relu(), x.relu)

    def test_an_operator_on_reversed_memory(self):
        array = Foreign(self.x, data=(self.x.data_ptr() + 12, False), strides=(-4,))
        backward = tx.cuda.from_array_interface(array)
        self.assert_replays(lambda: backward * 2, lambda: self.x.flip(0) * 2)

    def test_operators_on_a_read_only_input(self):
        fixed = read_only(self.x)
        self.assert_replays(fixed.relu, self.x.relu)
        places = tx.from_dlpack(on_gpu([0, 1, 2, 3], torch.int64))
        # This one gets a copy of it.
        self.assert_replays(
            lambda: tx.call("index_add_", fixed.relu(), 0, places, fixed),
            lambda: self.x.relu() + self.x,
        )

    def test_operators_whose_arguments_are_checked_on_the_host(self):
        picks, starts = on_gpu([0, 3, 1], torch.int64), on_gpu([0, 2], torch.int64)
        rows, (own_picks, own_starts) = self.x.view(4, 1), map(tx.from_dlpack, [picks, starts])
        self.assert_replays(
            lambda: own_picks.embedding_bag(tx.from_dlpack(rows), own_starts),
            lambda: torch.nn.functional.embedding_bag(picks, rows, starts),
        )
        image, samples = self.x.view(1, 1, 2, 2), on_gpu([[[0.25, 0.5]]])
        own_image, own_samples = map(tx.from_dlpack, [image, samples])
        self.assert_replays(
            lambda: own_image.fractional_max_pool2d([1, 1], [2, 2], random_samples=own_samples),
            image.clone,
        )

    def test_an_exported_program(self):
        model = Gate()
        program = tx.Program(exported(model, torch.ones(4)), device="cuda:0")
        model.cuda().requires_grad_(False)
        self.assert_replays(lambda: program(self.x), lambda: model(self.x))

    def test_a_release_on_another_thread_waits_for_the_captures_end(self):
        deleted, graph = [], torch.cuda.CUDAGraph()
        held = [tx.cuda.from_array_interface(Foreign(self.x, lambda: deleted.append(True)))]
        held[0].relu()
        with ThreadPoolExecutor(1) as other, torch.cuda.graph(graph):
            self.x.add_(1)
            other.submit(held.clear).result()
            tx.cuda.finish_releases()
            self.assertEqual(deleted, [])
        tx.cuda.finish_releases()
        self.assertEqual(deleted, [True])

    def test_the_waiting_thread_spoils_no_capture(self):
        slow, deleted, graph = torch.cuda.Stream(0), [], torch.cuda.CUDAGraph()
        with slow_kernel_on(slow, is_waited_for=True), torch.cuda.stream(torch.cuda.Stream(0)):
            # Two releases: tensorx starts to wait for the second only during the capture.
            for _ in range(2):
                array = Foreign(self.x, lambda: deleted.append(True))
                tx.cuda.from_array_interface(array).narrow(0, 0, 1)
            del array
            graph.capture_begin()
            self.x.copy_(self.other)
            tx.cuda.finish_releases()
            graph.capture_end()
        self.assertEqual(deleted, [True, True])

    def test_a_whole_step_of_training(self):
        for name, options in ("Adam", {"capturable": True}), ("SGD", {"momentum": 0.9}):
            ours = tx.from_dlpack(on_gpu([1.0, -2.0, 3.0, 4.0])).set_requires_grad(True)
            theirs = on_gpu([1.0, -2.0, 3.0, 4.0]).requires_grad_()
            own = getattr(tx, name)([ours], lr=0.125, **options)
            peer = getattr(torch.optim, name)([theirs], lr=0.125, **options)
            # The warm-up overflows and is left out, as first steps often are.
            scaler = tx.GradScaler(init_scale=2.0**127, backoff_factor=2.0**-120)

            def step(weight=ours, optimizer=own, scaler=scaler):
                optimizer.zero_grad()
                with tx.autocast("cuda", "float16"):
                    loss = (weight * weight).sum()
                scaler.scale(loss).backward()
                scaler.unscale_(optimizer)
                tx.clip_grad_norm_([weight], 1.0)
                scaler.step(optimizer)
                scaler.update()

            graph, _ = captured(step)
            for _ in range(3):
                graph.replay()
                peer.zero_grad()
                (theirs * theirs).sum().backward()
                torch.nn.utils.clip_grad_norm_([theirs], 1.0)
                peer.step()
            # One of the two corrects Adam's bias in float32, which loses four digits.
            assert_computed(ours, theirs, rtol=1e-4, atol=1e-4)

    def test_a_first_step_in_a_graph_warns(self):
        weight = tx.from_dlpack(self.x).set_requires_grad(True)
        weight.grad = tx.from_dlpack(torch.ones_like(self.x))
        optimizer, graph = tx.Adam([weight]), torch.cuda.CUDAGraph()
        with self.assertWarnsRegex(Warning, "step before the capture"), torch.cuda.graph(graph):
            optimizer.step()
