"""An exported model that is loaded onto another device than it was exported on."""

import io
import unittest

import tensorx as tx
import torch
from gpu_rig import needs_gpu, needs_kernels


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(4, 4)

    def forward(self, x):
        return self.layer(x).tanh() + torch.arange(4, device=x.device)


@needs_gpu
@needs_kernels
class Programs(unittest.TestCase):
    def test_values_and_gradients_are_pytorchs_on_the_other_device(self):
        for exported_on, device in ("cpu", "cuda:0"), ("cuda:0", "cpu"):
            model, file = Model().to(exported_on), io.BytesIO()
            example = torch.ones(3, 4, device=exported_on)
            torch.export.save(torch.export.export(model, (example,)), file)
            program, x = tx.Program(file.getvalue(), device=device), torch.randn(3, 4).to(device)
            program.set_requires_grad(True)
            ours, theirs = program(x), model.to(device)(x)
            for result in ours, theirs:
                result.sum().backward()
            gradient = program.parameters()["layer.weight"].grad
            torch.testing.assert_close(torch.from_dlpack(ours.detach()), theirs.detach())
            torch.testing.assert_close(torch.from_dlpack(gradient), model.layer.weight.grad)
