"""A backward pass without libtorch's engine gives the engine's bits, and makes its checks."""

import subprocess
import sys

import numpy as np
import pytest
import tensorx as tx
import torch
from torch.utils.checkpoint import checkpoint

GRAPHS = {
    "a chain": lambda x, y: (x @ y).tanh().sum(),
    "many uses of one value": lambda x, y: (x.sin() * x + x.exp() * x.cos() * y + x / 3).sum(),
    "a broadcast and a cast": lambda x, y: (x * y[0].double() + y[:, :1]).sum(),
    "several results of one node": lambda x, y: (x.chunk(3)[0] * x.chunk(3)[2] * y[:2]).sum(),
    "an input that is not used": lambda x, y: x.relu().sum(),
    "a write to a view": lambda x, y: (x * 2)[1].mul_(y[0]).sum(),
    "complex values": lambda x, y: (x * 1j + y).abs().sum(),
}


def leaves():
    arrays = np.random.default_rng(0).normal(size=(2, 6, 6)).astype(np.float32)
    ours = [tx.from_dlpack(array.copy()).set_requires_grad(True) for array in arrays]
    return ours, [torch.tensor(array, requires_grad=True) for array in arrays]


def assert_equal(got, expected):
    for one, other in zip(got, expected, strict=True):
        assert (one is None) == (other is None)
        assert one is None or one.tolist() == other.tolist()


def check_graph(name):
    (ours, theirs), graph = leaves(), GRAPHS[name]
    own, loss = graph(*ours), graph(*theirs)
    for chosen in [0, 1], [0], [1, 1]:
        got = tx.gradients([own, own], [ours[i] for i in chosen], retain_graph=True)
        inputs = [theirs[i] for i in chosen]
        assert_equal(
            got, torch.autograd.grad([loss] * 2, inputs, retain_graph=True, materialize_grads=True)
        )
    for retain_graph in True, False:
        own.backward(retain_graph=retain_graph)
        loss.backward(retain_graph=retain_graph)
        assert_equal([it.grad for it in ours], [it.grad for it in theirs])
    assert not any(it.grad is not None and it.grad.requires_grad for it in ours)


def check_starting_gradients():
    (x, y), (their_x, their_y) = leaves()
    for dtype in np.float32, np.float64:
        start = np.arange(36, dtype=dtype).reshape(6, 6) / 7
        own_start, their_start = tx.from_dlpack(start.copy()), torch.tensor(start)
        got = tx.gradients([x * y + x + x, x * y], [x, y], [own_start] * 2)
        outputs = [their_x * their_y + their_x + their_x, their_x * their_y]
        assert_equal(got, torch.autograd.grad(outputs, [their_x, their_y], [their_start] * 2))
        assert_equal([own_start], [start])


def check_a_pass_inside_another():
    (x, y), _ = leaves()
    inner, found = (y * 3).sum(), []
    with x.register_hook(lambda _: found.extend(tx.gradients([inner], [y]))):
        tx.gradients([x.sum()], [x])
    assert found[0].sum().item() == 108


def check_refusals():
    (x, y), _ = leaves()
    loss = (x * y).sum()
    loss.backward()
    with pytest.raises(ValueError, match="a second time"):
        loss.backward()
    saved = x.exp()
    loss = saved.sum()
    saved.detach().add_(1)
    with pytest.raises(ValueError, match="modified by an in-?place operation"):
        tx.gradients([loss], [x])
    with pytest.raises(ValueError, match="scalar"):
        (x * 2).backward()
    with pytest.raises(ValueError, match="require"):
        tx.gradients([x.sum()], [y.detach()])


def uses_the_engine(work):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        work()
    return any("autograd::engine" in event.name for event in profile.events())


def check_the_choice_of_engine():
    (x, y), _ = leaves()
    assert not uses_the_engine(lambda: (x @ y).sum().backward())
    assert not uses_the_engine(lambda: tx.gradients([(x @ y).sum()], [x, y]))
    assert uses_the_engine(lambda: tx.gradients([(x @ y).sum()], [x]))
    assert uses_the_engine(lambda: (x * 2)[1].mul_(y[0]).sum().backward())
    with torch.autograd.set_detect_anomaly(True):
        assert uses_the_engine(lambda: x.sum().backward())

    inner, seen = x * 2, []
    for hooked in x, inner:
        with hooked.register_hook(lambda gradient: seen.append(gradient.sum().item())):
            tx.gradients([inner.sum()], [x], retain_graph=True)
    assert seen == [72, 36]
    kept = y * 2
    kept.retain_grad()
    kept.sum().backward()
    assert kept.grad.sum().item() == 36


def check_a_graph_that_pytorch_adds_later(sharing):
    if sharing == "from_torch":
        theirs = torch.zeros(3)
        ours = tx.from_torch(theirs)
    else:
        ours = tx.zeros(3)
        theirs = ours.to_torch()
    weight, runs = torch.zeros(3, requires_grad=True), []

    def layers(x):
        runs.append(x)
        return x.sin().sin().sin()

    theirs += checkpoint(layers, weight, use_reentrant=False)
    ours.sum().backward()
    assert (weight.grad.tolist(), len(runs)) == ([1, 1, 1], 2)


@pytest.mark.parametrize("sharing", ["from_torch", "to_torch"])
def test_in_a_process_that_shares_no_tensor_with_pytorch_until_the_end(sharing):
    subprocess.run([sys.executable, __file__, sharing], check=True)


if __name__ == "__main__":
    for name in GRAPHS:
        check_graph(name)
    check_starting_gradients()
    check_a_pass_inside_another()
    check_refusals()
    check_the_choice_of_engine()
    check_a_graph_that_pytorch_adds_later(sys.argv[1])
