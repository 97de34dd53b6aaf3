"""Layers and training, beside PyTorch."""

import unittest

import tensorx as tx
import torch
from gpu_rig import DEVICE, assert_computed, needs_gpu, needs_values, on_gpu


def twins(*shape):
    """A leaf of tensorx's and one of PyTorch's, with the same values."""
    theirs = torch.randn(*shape, generator=torch.Generator().manual_seed(len(shape))).to(DEVICE)
    return tx.from_dlpack(theirs.clone()).set_requires_grad(True), theirs.requires_grad_()


@needs_values
class Training(unittest.TestCase):
    def test_a_cudnn_convolution_with_read_only_weights(self):
        (ours, theirs), weight = twins(2, 3, 8, 8), torch.randn(4, 3, 3, 3).to(DEVICE)
        self.assertEqual(torch.backends.cudnn.is_acceptable(theirs), DEVICE != "cpu")
        results = (
            tx.call("conv2d", ours, tx.from_dlpack(weight).to_read_only()),
            torch.conv2d(theirs, weight),
        )
        for result in results:
            result.sum().backward()
        # cuDNN may round to TF32.
        assert_computed(*results, rtol=1e-2, atol=1e-2)
        assert_computed(ours.grad, theirs.grad, rtol=1e-2, atol=1e-2)

    def test_autocast_with_loss_scaling(self):
        kind, data = torch.device(DEVICE).type, torch.linspace(-1, 1, 256).view(32, 8).to(DEVICE)
        ours, theirs = twins(8, 4)
        # The first steps overflow, and are left out.
        own, peer = tx.GradScaler(init_scale=2.0**26), torch.amp.GradScaler(kind, 2.0**26)
        for weight, x, optimizer, scaler, autocast in [
            (ours, tx.from_dlpack(data), tx.AdamW([ours], lr=0.01), own, tx.autocast),
            (theirs, data, torch.optim.AdamW([theirs], lr=0.01), peer, torch.autocast),
        ]:
            for _ in range(30):
                optimizer.zero_grad()
                with autocast(kind, torch.float16):
                    y = x.matmul(weight)
                self.assertIn("float16", str(y.dtype))
                scaler.scale((y.float() * y.float()).mean()).backward()
                scaler.step(optimizer)
                scaler.update()
        self.assertEqual(own.get_scale(), peer.get_scale())
        self.assertTrue(2.0**6 < own.get_scale() < 2.0**26)
        assert_computed(ours, theirs, rtol=1e-3, atol=1e-3)


@needs_gpu
class PerThreadStream(unittest.TestCase):
    def test_a_backward_pass_follows_its_forward_pass(self):
        x, start = tx.from_dlpack(on_gpu([3.0])).set_requires_grad(True), on_gpu([1.0])
        torch.cuda.synchronize()
        with tx.cuda.Stream.adopt(2) as per_thread:
            torch.cuda._sleep(200_000_000)
            x.exp().backward(tx.from_dlpack(start))
            per_thread.synchronize()
        assert_computed(x.grad, on_gpu([3.0]).exp())
