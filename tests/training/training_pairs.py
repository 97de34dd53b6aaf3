"""The same parameters in tensorx and in PyTorch."""

import numpy as np
import tensorx as tx
import torch


def arrays(dtype=np.float64):
    """Row-major, column-major, with gaps, and with no dims."""
    draw = np.random.default_rng(0).normal
    shapes = (5, 7), (7, 5), (6, 10), ()
    a, b, c, d = (np.array(draw(size=shape)).astype(dtype) for shape in shapes)
    return [a, b.T, c[::2, 1::3], d]


def leaves(values):
    ours = [tx.from_dlpack(array).requires_grad_() for array in values]
    return ours, [torch.tensor(array.copy(), requires_grad=True) for array in values]


def loss_of(params):
    terms = [((p - 0.3 * i).abs() ** 2 + (3 * p.abs()).cos()).sum() for i, p in enumerate(params)]
    return sum(terms) + 0.01 * (params[0].abs().sum() - params[1].abs().sum()) ** 2


def closure_for(optimizer, params, sign=1):
    def closure():
        optimizer.zero_grad()
        loss = sign * loss_of(params)
        loss.backward()
        return loss

    return closure


def assert_close(ours, theirs, tolerance=1e-6):
    for own, other in zip(ours, theirs, strict=True):
        own = torch.from_dlpack(own.detach())
        torch.testing.assert_close(own, other.detach(), rtol=tolerance, atol=tolerance)


def values_of(tensors):
    return {name: tensor.tolist() for name, tensor in dict(tensors).items()}
