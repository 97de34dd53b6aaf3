"""Gradient hooks, and checkpoints beside the same function without one."""

import collections
import dataclasses
import weakref

import numpy as np
import pytest
import tensorx as tx


def leaf(*values):
    return tx.tensor(list(values), dtype="float64", requires_grad=True)


def test_hooks_run_in_order_replace_the_gradient_and_can_be_removed():
    x, seen = leaf(1.0, 2.0), []
    first = x.register_hook(lambda grad: grad * 10)
    x.register_hook(lambda grad: seen.append(grad.tolist()))
    inner = x * 3
    inner.register_hook(lambda grad: np.asarray(grad) + 1)
    inner.sum().backward()
    first.remove(), first.remove()
    x.sum().backward()
    assert (seen, x.grad.tolist()) == ([[60, 60], [1, 1]], [61, 61])


def test_a_removed_hook_is_freed():
    def hook(grad):
        pass

    x, watch = leaf(1.0), weakref.ref(hook)
    handle = x.register_hook(hook)
    del hook
    assert watch() is not None
    handle.remove()
    assert watch() is None


def test_a_hooks_faults_come_out_of_the_backward_pass():
    x = leaf(1.0)
    for hook, error in (lambda g: 1 / 0, ZeroDivisionError), (lambda g: g.float(), ValueError):
        with x.register_hook(hook), pytest.raises(error):
            x.sum().backward()
    assert x.grad is None
    with pytest.raises(ValueError, match="does not require"):
        tx.ones([1]).register_hook(print)


def derivatives(run):
    """To second order, with dropout, through captured weights that are hooked or derived."""
    tx.manual_seed(0)
    x, w = leaf(0.5, -1.0, 2.0, 0.1), leaf(0.3, 0.7, -0.2, 1.5)
    w.register_hook(lambda grad: grad * 2)
    derived = w.exp()

    def block(h, *, power):
        return {
            "out": (h * w + derived).tanh().dropout(0.3, True) ** power,
            "same": h,
            "n": h.argmax(),
        }

    h = x * w
    for _ in range(2):
        result = run(lambda h: run(block, h, power=2), h)
        h = result["out"].add(result["same"])
    h = run(lambda h: h * 2, h).add_(1)
    first = tx.gradients([h.sum()], [x, w], create_graph=True)
    (first[0] * first[1]).sum().backward()
    return [t.tolist() for t in (h, *first, x.grad, w.grad, tx.rand([4]))]


def test_a_checkpoint_changes_no_derivative_and_no_random_number():
    plain = derivatives(lambda function, *args, **keywords: function(*args, **keywords))
    np.testing.assert_allclose(derivatives(tx.checkpoint), plain, rtol=1e-12)


def test_a_checkpoint_keeps_no_inner_result_and_repeats_the_autocast():
    x, made = tx.ones([2, 2]).requires_grad_(), []

    def function(x):
        memory = np.full((2, 2), 3, np.float32)
        made.append((weakref.ref(memory), tx.autocast_dtype("cpu")))
        return x * tx.from_dlpack(memory)

    with tx.autocast("cpu"):
        y = tx.checkpoint(function, x)
    assert made[0][0]() is None
    y.sum().backward()
    assert [dtype for _, dtype in made] == ["bfloat16"] * 2 and x.grad.tolist() == [[3, 3]] * 2


@dataclasses.dataclass(frozen=True)
class Output:
    h: object


@pytest.mark.parametrize("kind", [dict, collections.OrderedDict, Output])
def test_a_checkpoint_computes_again_whatever_holds_its_result(kind):
    x, runs = leaf(1.0, 2.0), []

    def function(h):
        runs.append(h.tolist())
        return kind(h=[h * h])

    result = tx.checkpoint(function, x)
    assert type(result) is kind
    (result.h if kind is Output else result["h"])[0].sum().backward()
    assert (x.grad.tolist(), runs) == ([2, 4], [[1, 2]] * 2)


def test_a_function_that_cannot_be_repeated_is_refused():
    x = leaf(1.0, 2.0)
    with pytest.raises(ValueError, match="wrote to an input"):
        tx.checkpoint(lambda h: h.mul_(2), x * 1)
    lengths = iter([2, 1])
    with pytest.raises(ValueError, match="other outputs"):
        tx.checkpoint(lambda h: h[: next(lengths)] * 2, x).sum().backward()
    others = [x * 2, x * 3]
    with pytest.raises(ValueError, match="same tensors"):
        tx.checkpoint(lambda: others.pop() * 2).sum().backward()


def test_a_hook_that_writes_to_a_shared_gradient_is_refused():
    x, y = leaf(1.0), leaf(1.0)
    x.register_hook(lambda grad: grad.mul_(2))
    with pytest.raises(ValueError, match="wrote to its gradient"):
        ((x + y) * 3).sum().backward()


@pytest.mark.parametrize("used", [0, 1, 2])
def test_an_unused_output_of_a_checkpoint_sends_nothing_back(used):
    x, w = leaf(1.0, 2.0), leaf(0.0, 0.0)
    derived = w * 2

    def function(x):
        outputs = [(w * x).sqrt(), (derived * x).sqrt().sum()]
        outputs.insert(used, x * 3)
        return outputs

    tx.checkpoint(function, x)[used].sum().backward()
    assert (x.grad.tolist(), w.grad) == ([3, 3], None)


def test_a_checkpoint_that_no_gradient_reaches_gives_none():
    x = leaf(0.0)
    root, twice = tx.checkpoint(lambda h: (tx.checkpoint(tx.sqrt, h), h * 2), x)
    tx.checkpoint(lambda a, b: (a * 1, b * 1), root, twice)[1].sum().backward()
    assert x.grad.tolist() == [2]


def test_a_checkpoint_that_finds_another_weight_in_its_second_run_is_refused():
    h, weights = leaf(1.0), [leaf(2.0), leaf(3.0)]
    for w in weights:
        h = tx.checkpoint(lambda h: h * w, h)  # noqa: B023
    with pytest.raises(ValueError, match="same tensors"):
        h.sum().backward()


def test_a_checkpoint_may_make_leaves_of_its_own():
    def force(position):
        position = position.detach().requires_grad_()
        energy = (w * position * position).sum()
        return tx.gradients([energy], [position], create_graph=True)[0]

    w = leaf(5.0)
    tx.checkpoint(force, leaf(3.0)).sum().backward()
    assert w.grad.tolist() == [6]


def test_both_kinds_of_hook_have_the_public_type():
    leaf = tx.ones([1]).requires_grad_()
    with leaf.register_hook(print) as first, tx.register_memory_hook(print) as second:
        assert type(first) is type(second) is tx.Hook
