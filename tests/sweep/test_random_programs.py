"""Random programs of views, writes, re-imports, custom functions and derivatives, beside PyTorch.

tensorx may refuse a step that PyTorch takes, which ends that program. It may not take one that
PyTorch refuses, or get another value. RANDOM_PROGRAMS sets their number.
"""

import os
import random
from collections import Counter

import tensorx as tx
import torch

PROGRAMS, STEPS = int(os.environ.get("RANDOM_PROGRAMS", "400")), 25


class Cube(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        y = x * x * x
        context.save_for_backward(x, y)
        return y

    @staticmethod
    def backward(context, grad):
        x, _ = context.saved_tensors
        return 3 * x * x * grad


class Ours:
    cube = staticmethod(
        tx.custom_function(lambda x: x * x * x, lambda i, _, g: 3 * i[0] * i[0] * g[0])
    )
    no_grad, reimports = tx.no_grad, [tx.from_dlpack, tx.from_buffer]

    @staticmethod
    def source(tensor, target):
        return tensor

    @staticmethod
    def gradient(y, x, create_graph):
        return tx.gradients([y], [x], [], True, create_graph)[0]


class Theirs:
    cube, no_grad, reimports = Cube.apply, torch.no_grad, [torch.detach] * 2

    @staticmethod
    def source(tensor, target):
        """tensorx reads an overlapping source as it was before the write, as NumPy does."""
        return tensor.clone() if torch._C._is_alias_of(tensor, target) else tensor

    @staticmethod
    def gradient(y, x, create_graph):
        options = {"retain_graph": True, "create_graph": create_graph, "allow_unused": True}
        (gradient,) = torch.autograd.grad(y, x, **options)
        return (
            torch.zeros_like(x, memory_format=torch.contiguous_format)
            if gradient is None
            else gradient
        )


def unrecorded(step):
    def run(lib, x, y):
        with lib.no_grad():
            return step(lib, x, y)

    return run


def fitted(y, x):
    return y if y.shape == x.shape else y.sum()


COMPUTE = {
    "sin": lambda lib, x, y: x.sin(),
    "tanh": lambda lib, x, y: x.tanh(),
    "scale": lambda lib, x, y: x * 0.5,
    "add": lambda lib, x, y: x + fitted(y, x),
    "mul": lambda lib, x, y: x * fitted(y, x),
    "softmax": lambda lib, x, y: x.softmax(-1),
    "custom": lambda lib, x, y: lib.cube(x.sin()),
    "custom on an operand": lambda lib, x, y: lib.cube(x).tanh(),
}
VIEWS = {
    "transpose": lambda lib, x, y: x.transpose(0, -1),
    "select": lambda lib, x, y: x[-1] if x.ndim else x.unsqueeze(0),
    "slice": lambda lib, x, y: x[::2] if x.ndim else x.unsqueeze(0),
    "reshape": lambda lib, x, y: x.reshape([-1]),
    "chunk": lambda lib, x, y: x.reshape([-1]).chunk(2)[0],
    "detach": lambda lib, x, y: x.detach(),
    "from_dlpack": lambda lib, x, y: lib.reimports[0](x.detach()),
    "from_buffer": lambda lib, x, y: lib.reimports[1](x.detach()),
}
WRITES = {
    "mul_": lambda lib, x, y: x.mul_(lib.source(fitted(y, x), x)),
    "add_": lambda lib, x, y: x.add_(lib.source(fitted(y, x), x)),
    "copy_": lambda lib, x, y: x.copy_(lib.source(fitted(y, x), x)),
    "halve": lambda lib, x, y: x.mul_(0.5),
    "zero_": lambda lib, x, y: x.zero_(),
}
WRITES |= {f"no_grad {name}": unrecorded(WRITES[name]) for name in ("add_", "halve")}
COMPUTE["no_grad mul"] = unrecorded(COMPUTE["mul"])
PASSES = {
    "backward": lambda lib, x, y: x.sum().backward(retain_graph=True),
    "gradient": lambda lib, x, y: lib.gradient(x.sum(), y, False) * 1,
    "gradient with a graph": lambda lib, x, y: lib.gradient((x * x).sum(), y, True) * 1,
}


def attempt(step, *arguments):
    try:
        return step(*arguments), None
    except (RuntimeError, ValueError, NotImplementedError) as error:
        return None, error


def assert_same(ours, theirs, story):
    assert (ours is None) == (theirs is None), story
    if ours is not None:
        ours, theirs = torch.from_dlpack(ours.detach()), theirs.detach()
        assert ours.shape == theirs.shape, story
        assert torch.allclose(ours, theirs, rtol=1e-9, atol=1e-9, equal_nan=True), story


def run_program(seed, counts):
    chance, story = random.Random(seed), [f"seed {seed}"]
    generator = torch.Generator().manual_seed(seed)
    starts = [torch.rand(3, 3, dtype=torch.float64, generator=generator) for _ in range(3)]
    ours = [tx.from_dlpack(t.clone()).set_requires_grad(i < 2) for i, t in enumerate(starts)]
    theirs = [t.requires_grad_(i < 2) for i, t in enumerate(starts)]
    for _ in range(STEPS):
        kind = chance.choices([COMPUTE, VIEWS, WRITES, PASSES], [6, 4, 3, 4])[0]
        name = chance.choice(list(kind))
        x, y = (max(chance.choices(range(len(ours)), k=k)) for k in (2, 1))
        y = chance.randrange(2) if kind is PASSES else y
        story.append(f"{len(ours)} = {name}({x}, {y})")
        if kind is PASSES and not theirs[x].requires_grad:
            continue
        our, our_error = attempt(kind[name], Ours, ours[x], ours[y])
        their, their_error = attempt(kind[name], Theirs, theirs[x], theirs[y])
        assert our_error or not their_error, (story, their_error)
        counts["refused by both" if their_error else "refused" if our_error else name] += 1
        if our_error and not (their_error and kind is WRITES):
            return
        if kind is WRITES:
            for pair in zip(ours, theirs, strict=True):
                assert_same(*pair, story)
        elif their is None:
            for leaf in 0, 1:
                assert_same(ours[leaf].grad, theirs[leaf].grad, story)
        else:
            assert_same(our, their, story)
            assert our.requires_grad == their.requires_grad, story
            ours.append(our)
            theirs.append(their)


def test_each_step_gives_pytorchs_values_or_is_refused():
    counts = Counter()
    for seed in range(PROGRAMS):
        run_program(seed, counts)
    print(f"{PROGRAMS} programs, {counts.total()} steps: {dict(counts)}")
    assert all(counts[name] > 20 for name in COMPUTE | VIEWS | WRITES | PASSES)
    assert counts["refused"] < PROGRAMS / 20
