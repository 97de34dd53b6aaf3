"""The shortcuts through a program give PyTorch's bits, and never a stale or overwritten value."""

import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np
import pytest
import tensorx as tx
import torch
from beside_pytorch import assert_identical, ours
from feature_models import IS_OLD
from torch import nn
from torch.nn import functional as F

aten = torch.ops.aten
IN_PLACE = [
    *(torch.cos, torch.erf, torch.exp, torch.log, torch.neg, torch.reciprocal, torch.relu),
    *(torch.rsqrt, torch.sigmoid, torch.sin, torch.sqrt, torch.tanh, F.celu, F.elu, F.gelu),
    *(F.hardsigmoid, F.hardswish, F.hardtanh, F.leaky_relu, F.mish, aten.relu6, F.selu, F.silu),
    lambda x: F.gelu(x, approximate="tanh"),
    lambda x: x.clamp(-0.3, 0.7),
    lambda x: x.clamp_min(0.1),
]
BINARY = [aten.add, aten.sub, aten.mul, aten.div]


def writes_to(tensor):
    return tx.call("_version", tensor)


class Pointwise(nn.Module):
    def forward(self, *inputs):
        results = []
        for x in inputs:
            results += [function(x.clone()) for function in IN_PLACE]
            for operator in BINARY:
                results += [operator.Tensor(x.clone(), other) for other in (x, x[0].clone(), 0.3)]
                results.append(operator.Scalar(x.clone(), 0.7))
        return results


class Hazards(nn.Module):
    """Each result comes from an operator whose first operand it must not overwrite."""

    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(4, 4))
        self.register_buffer("table", torch.randn(4, 4))

    def forward(self, only_read_once, x, ints):
        viewed, whole, returned, twice, turned = (x * k for k in (2, 3, 4, 5, 6))
        row, detached = viewed[0], x * 7
        return [
            only_read_once.relu(),
            self.weight.tanh(),
            self.table.exp(),
            self.table.view(-1).sin(),
            F.dropout(self.table, training=False).neg(),
            x.contiguous().neg(),
            x[1].cos(),
            viewed.tanh(),
            row + 0,
            whole.view(-1).sigmoid(),
            whole + 0,
            returned,
            returned.exp(),
            twice + twice,
            turned + turned.t(),
            detached.detach().sin(),
            detached + 0,
            (x[0] * 2) + x,
            (x * 2) + x.double(),
            (x * 2) * (x + 1 if IS_OLD else 1j),
            (ints * 2).sin(),
            (ints * 2) / 3,
            (x * 2)[1:].exp(),
        ]


class Saves(nn.Module):
    """Autograd saves values of which the program has had its last use."""

    def forward(self, x, fixed):
        factor, grown = fixed * 2, x.exp()
        scaled = x * factor
        return [scaled + factor.sin() + grown * 2 + grown.detach().cos() + (fixed * 3) * x.tanh()]


class Layers(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.last = nn.Linear(19, 37), nn.Linear(37, 5, bias=False)

    def forward(self, x):
        return [self.last(self.first(x).tanh()).exp()]


def edgy(dtype):
    x = torch.randn(3, 37, dtype=dtype) * 3
    x[0, :5] = torch.tensor([0.0, -0.0, torch.inf, -torch.inf, torch.nan])
    return x


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    """For each name, an archive, its model and inputs."""
    torch.manual_seed(0)
    square, folder, found = torch.randn(4, 4), tmp_path_factory.mktemp("shortcuts"), {}
    for name, model, inputs in [
        ("pointwise", Pointwise(), (edgy(torch.float32), edgy(torch.float64))),
        ("hazards", Hazards(), (square - 1, square, torch.arange(4))),
        ("saves", Saves(), (square, square + 1)),
        ("layers", Layers(), (torch.randn(3, 19),)),
        ("decomposed", Layers(), (torch.randn(2, 3, 19),)),
    ]:
        exported, path = torch.export.export(model, inputs), folder / f"{name}.pt2"
        torch.export.save(exported.run_decompositions() if name == "decomposed" else exported, path)
        found[name] = path, model.requires_grad_(False), inputs
    return found


@pytest.fixture(params=["layers", "decomposed"])
def layers(cases, request):
    path, _, (x,) = cases[request.param]
    return path, x


def fresh(path, x):
    """The program and its model, with new weights, and an input."""
    program, model = tx.Program(path), Layers().requires_grad_(False)
    program.load_state_dict(model.state_dict())
    return program, model, x.clone()


def test_runs_give_pytorchs_bits_and_change_no_input_weight_or_earlier_result(cases):
    for path, model, inputs in cases.values():
        program, given, expected = tx.Program(path), [ours(x) for x in inputs], model(*inputs)
        first = program(*given)
        program.run([x + 1 for x in given])
        assert_identical(program.run(given), expected)
        assert_identical(first, expected)
        assert_identical(given, inputs)
        for name, tensor in program.state_dict().items():
            assert_identical([tensor], [model.state_dict()[name]])


def test_every_pointwise_operator_of_the_table_does_work_in_place(cases):
    path, _, inputs = cases["pointwise"]
    assert all(writes_to(result) > 0 for result in tx.Program(path)(*map(ours, inputs)))


RUNS_THEM_ALL = """
import pickle, sys
import numpy as np, tensorx as tx
found = []
for path, inputs in pickle.load(sys.stdin.buffer):
    program, inputs = tx.Program(path), [tx.from_dlpack(x) for x in inputs]
    results = program.run(inputs)
    writes = sum(tx.call("_version", result) for result in program(*inputs))
    x = inputs[0].set_requires_grad(True)
    results += tx.gradients([program(x, *inputs[1:])[0].sum()], [x])
    found.append((writes, [np.from_dlpack(result.copy()).tobytes() for result in results]))
pickle.dump(found, sys.stdout.buffer)
"""


def test_plain_calls_take_no_shortcut_and_give_the_same_bits(cases):
    work = pickle.dumps([(path, [x.numpy() for x in inputs]) for path, _, inputs in cases.values()])

    def run(plain):
        environment = {**os.environ, "TENSORX_PLAIN_CALLS": plain}
        printed = subprocess.check_output(
            [sys.executable, "-c", RUNS_THEM_ALL], input=work, env=environment
        )
        return zip(*pickle.loads(printed), strict=True)

    (fast_writes, fast), (plain_writes, plain) = run("0"), run("1")
    assert fast == plain
    assert any(fast_writes) and not any(plain_writes)


def test_a_value_saved_for_the_backward_pass_is_not_overwritten(cases):
    path, model, (x, fixed) = cases["saves"]
    x = x.clone().requires_grad_()
    own = ours(x)
    got = tx.gradients([tx.Program(path)(own, ours(fixed))[0].sum()], [own])
    assert_identical(got, torch.autograd.grad(model(x, fixed)[0].sum(), x))


def test_memory_that_a_custom_operator_keeps_is_not_overwritten(tmp_path):
    array, kept = np.ones(4, np.float32), torch.ones(4)
    library = torch.library.Library("shortcuts", "DEF")
    library.define("lend(Tensor x, bool is_foreign) -> Tensor")
    library.impl(
        "lend", lambda x, is_foreign: torch.from_numpy(array) if is_foreign else kept, "CPU"
    )
    library.impl("lend", lambda x, is_foreign: torch.empty_like(x), "Meta")

    class Borrows(nn.Module):
        def forward(self, x):
            return [torch.ops.shortcuts.lend(x, is_foreign).neg() for is_foreign in (False, True)]

    torch.export.save(torch.export.export(Borrows(), (torch.ones(4),)), tmp_path / "m.pt2")
    assert [it.tolist() for it in tx.Program(tmp_path / "m.pt2")(tx.ones(4))] == [[-1] * 4] * 2
    assert array.tolist() == kept.tolist() == [1] * 4


def test_a_run_follows_every_way_of_changing_a_weight(layers):
    program, model, x = fresh(*layers)
    arrays = {name: np.from_dlpack(tensor) for name, tensor in program.state_dict().items()}
    for change in [
        lambda name, new: program.parameters()[name].copy_(ours(new)),
        lambda name, new: program.load_state_dict(model.state_dict()),
        lambda name, new: np.copyto(arrays[name], new.numpy()),
    ]:
        for name, weight in model.state_dict().items():
            program(x)
            change(name, weight.uniform_(-0.2, 0.2))
            assert_identical(program(x), model(x))


def test_weights_can_start_to_want_a_gradient_after_runs_without(layers):
    program, model, x = fresh(*layers)
    program(x)
    program.set_requires_grad(True)
    program(x)[0].sum().backward()
    model.requires_grad_(True)(x)[0].sum().backward()
    for name, weight in model.named_parameters():
        assert_identical([program.parameters()[name].grad], [weight.grad])
    assert_identical(program.run([x]), model(x))


def test_second_derivatives_and_hooks_through_fixed_weights(layers):
    program, model, x = fresh(*layers)
    own, seen = ours(x.requires_grad_()), []
    with own.register_hook(lambda gradient: seen.append(gradient.detach())):
        (slope,) = tx.gradients([program(own)[0].sum()], [own], create_graph=True)
    (expected,) = torch.autograd.grad(model(x)[0].sum(), x, create_graph=True)
    assert_identical([slope, *seen], [expected, expected])
    got = tx.gradients([(slope * slope).sum()], [own])
    assert_identical(got, torch.autograd.grad((expected * expected).sum(), x))


def test_a_weight_that_changes_before_the_backward_pass_is_noticed(layers):
    program, _, x = fresh(*layers)
    (y,) = program(ours(x.requires_grad_()))
    program.parameters()["first.weight"].mul_(2)
    with pytest.raises(ValueError, match="modified by an in-?place operation"):
        y.sum().backward()


def test_autocast_read_only_inputs_and_threads(layers):
    program, model, x = fresh(*layers)
    with tx.autocast("cpu"), torch.autocast("cpu"):
        assert_identical(program(x), model(x))

    def runs(shift):
        array, expected = (x + shift).numpy(), model(x + shift)
        array.flags.writeable = False
        for results in [program(array) for _ in range(50)]:
            assert_identical(results, expected)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(runs, range(6)))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16, torch.float16])
def test_linear_and_its_gradient_in_every_shape_and_layout(dtype):
    def layouts(*shape):
        x = torch.randn(*shape, 2, dtype=dtype)[..., 1]
        return x.contiguous(), x, x.transpose(0, -1).contiguous().transpose(0, -1)

    batches, sizes = (
        [(), (1,), (70,), (1, 1), (2, 3), (2, 1, 3)],
        [(1, 1), (1, 9), (9, 1), (67, 33)],
    )
    for batch, (inputs, outputs) in product(batches, sizes):
        biases = [None, *layouts(outputs)[:2]]
        for x, weight, bias in product(layouts(*batch, inputs), layouts(outputs, inputs), biases):
            own = [None if it is None else tx.from_torch(it.detach()) for it in (x, weight, bias)]
            assert_identical([tx.call("linear", *own)], [F.linear(x, weight, bias)])
            x, own[0] = x.detach().requires_grad_(), own[0].set_requires_grad(True)
            got, expected = tx.call("linear", *own), F.linear(x, weight, bias)
            seed = torch.randn_like(expected)
            assert_identical(
                [got, *tx.gradients([got], own[:1], [ours(seed)])],
                [expected, *torch.autograd.grad(expected, x, seed)],
            )


@pytest.mark.parametrize("window", [(3, 2, 1, 1, False), (2, 3, 0, 2, True), (24, 1, 0, 1, False)])
def test_a_max_pool_picks_pytorchs_elements(window):
    x = torch.randn(2, 19, 24, 24).round()
    x[torch.rand_like(x) < 0.001] = torch.nan
    x[0, 0] = -torch.inf
    assert_identical([tx.call("max_pool2d", ours(x), *window)], [F.max_pool2d(x, *window)])


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16, torch.int64])
def test_arithmetic_with_a_number_and_its_gradient(dtype):
    numbers = [0.1, -0.0, 3, 2**53 + 1, -(2**63), 1e300, 1e-50, float("nan"), True]
    for name, number, shape in product(["add", "sub", "mul", "div"], numbers, [(), (37,)]):
        if name == "sub" and number is True:
            continue
        x = (torch.randn(shape) * 9).to(dtype).requires_grad_(dtype.is_floating_point)
        own, keywords = ours(x), {"alpha": 3} if name == "add" else {}
        got = tx.call(f"{name}.Tensor", own, number, **keywords)
        expected = getattr(x, name)(number, **keywords)
        assert_identical([got], [expected])
        if x.requires_grad:
            slopes = tx.gradients([got], [own], [own.detach()])
            assert_identical(slopes, torch.autograd.grad(expected, x, x.detach()))
            own = ours(x.detach())
            tx.call(f"{name}_.Tensor", own, number, **keywords)
            assert_identical([own], [expected])
