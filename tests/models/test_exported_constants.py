"""What a program computes ahead from sizes and weights is never stale, shared or overwritten."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorx as tx
import torch
from beside_pytorch import assert_identical, ours
from torch import nn
from torch.nn import functional as F


class Features(nn.Module):
    """It has a table that depends on a size, a view of a weight, and a value computed from one."""

    def __init__(self):
        super().__init__()
        self.scale, self.mix = nn.Parameter(torch.randn(4)), nn.Parameter(torch.randn(5, 4))

    def forward(self, x):
        ramp = torch.arange(x.shape[0]).unsqueeze(1) * 0.5
        return [(x * self.scale.sort()[0].exp() + ramp) @ self.mix[1:].t()]


class Escapes(nn.Module):
    """Each constant here is written, is returned, or differs from run to run."""

    def __init__(self):
        super().__init__()
        self.register_buffer("table", torch.randn(4))

    def forward(self, x):
        total, rows = torch.zeros(4), torch.zeros(2, 4)
        total += x[0]
        rows[1].add_(x[1])
        return [
            total * 1,
            rows * 1,
            torch.ones(4),
            torch.arange(4.0).view(2, 2).t(),
            torch.full((4,), 2.0).contiguous().positive(),
            F.dropout(self.table.exp(), training=False),
            torch.ones(2, 4).cumsum(1).neg() + x,
            torch.rand(4) + x,
            F.dropout(torch.ones(2, 4), training=True) + x,
        ]


class Counts(nn.Module):
    """It reads a buffer both before and after it writes to it."""

    def __init__(self):
        super().__init__()
        self.register_buffer("count", torch.zeros(4))

    def forward(self, x):
        before = x + self.count.exp()
        self.count.copy_(x[0])
        return [before, x + self.count.sin(), x + self.count[None]]


class Tables(nn.Module):
    """It calls a function on the input and on its one buffer."""

    def __init__(self, function):
        super().__init__()
        self.function = function
        self.register_buffer("table", torch.arange(16.0).view(4, 4).clone() / 8)

    def forward(self, x):
        return [self.function(x, self.table)]


class Views(nn.Module):
    def forward(self, x):
        made = x * 2
        return [made[0], made.t(), x.view(-1), made.t().contiguous().t() + 1]


def exported(folder, model, rows=None, decomposed=False):
    shapes = None if rows else ({0: torch.export.Dim("rows")},)
    program = torch.export.export(model, (torch.randn(rows or 3, 4),), dynamic_shapes=shapes)
    torch.export.save(program.run_decompositions() if decomposed else program, folder / "m.pt2")
    return folder / "m.pt2"


@pytest.fixture(scope="module", params=[False, True], ids=["whole", "decomposed"])
def archive(request, tmp_path_factory):
    return exported(tmp_path_factory.mktemp("constants"), Features(), decomposed=request.param)


def features(archive):
    """The program and its model, with new weights, and an input."""
    program, model = tx.Program(archive), Features().requires_grad_(False)
    program.load_state_dict(model.state_dict())
    return program, model, torch.randn(3, 4)


def operators_in(work, *args):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        work(*args)
    return {event.name for event in profile.events()}


@pytest.mark.filterwarnings("ignore:.*[Pp]rofiler")
def test_only_the_first_run_at_a_size_computes_the_constants(archive):
    program, _, x = features(archive)
    for given in x, x[:2]:
        first, second = (operators_in(program.run, [given]) for _ in range(2))
        assert {"aten::arange", "aten::sort"} <= first
        assert not {"aten::arange", "aten::sort"} & second


def test_many_sizes_on_many_threads_give_pytorchs_bits_and_keep_no_handle(archive):
    program, model, _ = features(archive)

    def runs(first):
        for rows in [*range(first, 14), *range(14)]:
            x = torch.randn(rows, 4)
            assert_identical(program.run([x]), model(x))

    before = tx.live_tensor_count()
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(runs, [1, 1, 9]))
    assert tx.live_tensor_count() == before


def test_a_program_that_has_run_releases_all_that_it_kept(archive):
    def use():
        tx.Program(archive).run([tx.ones(3, 4)])

    use()
    before = tx.live_tensor_count(), tx.live_bytes()
    use()
    assert (tx.live_tensor_count(), tx.live_bytes()) == before


CHANGES = {
    "in place": lambda weight, new: weight.copy_(ours(new)),
    "through NumPy": lambda weight, new: np.copyto(np.from_dlpack(weight), new.numpy()),
    "through PyTorch": lambda weight, new: weight.to_torch().copy_(new),
    "once it has moved": lambda weight, new: weight.detach().to_torch().share_memory_().copy_(new),
    "by new memory": lambda weight, new: setattr(weight.to_torch(), "data", new.clone()),
}


@pytest.mark.parametrize("name", ["scale", "mix"])
@pytest.mark.parametrize("change", CHANGES)
def test_a_run_follows_a_change_of_a_weight(archive, change, name):
    program, model, x = features(archive)
    for _ in range(12):
        assert_identical(program.run([x]), model(x))
        weight = model.get_parameter(name)
        weight.view(-1)[-1] += 1
        CHANGES[change](program.parameters()[name], weight)


def written_in_a_region(x, table):
    total = torch.zeros(4)
    with torch.no_grad():
        total += x[0]
        table[0].add_(1)
    return x + total + table.exp()[0]


READS = {
    "past a view": lambda x, table: x + table[0].as_strided((4,), (5,)).exp(),
    "a copy past a view": lambda x, table: x + torch.as_strided_copy(table[0], (4,), (5,)),
    "an undeclared view": lambda x, table: x + torch.broadcast_tensors(*table[2:])[1].exp(),
    "a conjugate": lambda x, table: x + torch.view_as_complex(table.view(2, 4, 2)).conj().imag * 2,
    "after a write to a view": lambda x, table: x + table[0].add_(1) + table.exp()[0],
    "after a write in a region": written_in_a_region,
}


@pytest.mark.parametrize("read", READS)
def test_a_run_follows_a_weight_however_it_is_read(tmp_path, read):
    model = Tables(READS[read])
    program, x = tx.Program(exported(tmp_path, model, 2)), torch.randn(2, 4)
    for _ in range(3):
        assert_identical(program.run([x]), model(x))
        model.table[3, 3] += 1
        program.buffers()["table"].copy_(ours(model.table))


def test_a_check_of_a_weight_is_made_again_when_the_weight_changes(tmp_path):
    def checked(x, table):
        torch._assert_async(table[3, 3], "the last entry is zero")
        return x + 1

    program, x = tx.Program(exported(tmp_path, Tables(checked), 2)), torch.zeros(2, 4)
    assert_identical(program.run([x]), [x + 1])
    program.buffers()["table"].zero_()
    with pytest.raises(ValueError, match="the last entry is zero"):
        program.run([x])


@pytest.mark.filterwarnings("ignore:.*[Pp]rofiler")
def test_no_step_runs_after_a_check_that_fails(tmp_path):
    def bounded(x, table):
        count = table[3, 3].long().item()
        torch._check(count >= 0)
        torch._check(count <= 9)
        return x + torch.ones(count).sum()

    def refused():
        with pytest.raises(ValueError, match="<= 9"):
            program.run([torch.zeros(2, 4)])

    program = tx.Program(exported(tmp_path, Tables(bounded), 2))
    program.buffers()["table"].fill_(1000)
    assert "aten::ones" not in operators_in(refused)
    program.buffers()["table"].fill_(3)
    assert_identical(program.run([torch.zeros(2, 4)]), [torch.full((2, 4), 3.0)])


def test_a_large_constant_is_not_kept(tmp_path):
    model = Tables(lambda x, _: x @ torch.ones(4, 1 << 17))
    program, x = tx.Program(exported(tmp_path, model, 2)), tx.ones(2, 4)
    before = tx.live_bytes()
    program.run([x])
    assert tx.live_bytes() == before


def test_weights_can_start_and_stop_wanting_a_gradient(archive):
    program, model, x = features(archive)
    program(x)
    program.set_requires_grad(True)
    program(x)[0].sum().backward()
    model.requires_grad_(True)(x)[0].sum().backward()
    for name, weight in model.named_parameters():
        assert_identical([program.parameters()[name].grad], [weight.grad])
    program.set_requires_grad(False)
    assert not program(x)[0].requires_grad


def test_a_backward_pass_notices_a_write_to_a_weight_that_it_saved_a_view_of(archive):
    program, model, x = features(archive)
    program.run([x])
    own = ours(x.requires_grad_())
    got = tx.gradients([program(own)[0].sum()], [own])
    assert_identical(got, torch.autograd.grad(model(x)[0].sum(), x))
    (y,) = program(own)
    program.parameters()["mix"].mul_(2)
    with pytest.raises(ValueError, match="modified by an in-?place operation"):
        y.sum().backward()


def test_a_backward_pass_notices_a_write_to_an_input_that_it_saved_a_view_of(tmp_path):
    program = tx.Program(exported(tmp_path, Tables(lambda x, table: x[0] * table), 2))
    x = tx.ones(2, 4)
    tx.call("aten::requires_grad_", program.buffers()["table"])
    (y,) = program(x)
    x.add_(1)
    with pytest.raises(ValueError, match="modified by an in-?place operation"):
        y.sum().backward()


def test_autocast_neither_gets_nor_leaves_a_constant_of_another_dtype(tmp_path):
    class Product(nn.Module):
        def forward(self, x):
            return [x + (torch.ones(2, 3) / 7) @ torch.ones(3, 4)]

    program, x = tx.Program(exported(tmp_path, Product(), 2)), torch.randn(2, 4)
    for _ in range(2):
        with tx.autocast("cpu"), torch.autocast("cpu"):
            assert_identical(program.run([x]), Product()(x))
        assert_identical(program.run([x]), Product()(x))


def test_a_constant_follows_pytorchs_default_dtype(tmp_path):
    model = Tables(lambda x, _: x + torch.ones(4) / 7)
    program, x = tx.Program(exported(tmp_path, model, 2)), torch.randn(2, 4)
    for dtype in torch.float32, torch.float64, torch.float32:
        torch.set_default_dtype(dtype)
        try:
            assert_identical(program.run([x]), model(x))
        finally:
            torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize("decomposed", [False, True])
@pytest.mark.parametrize("kind", [Escapes, Counts])
def test_what_is_written_returned_or_random_is_made_anew(tmp_path, kind, decomposed):
    model = kind()
    program = tx.Program(exported(tmp_path, model, 2, decomposed))
    for seed in range(4):
        x = torch.zeros(2, 4) + (seed > 1)
        torch.manual_seed(seed)
        got = program.run([x])
        torch.manual_seed(seed)
        assert_identical(got, model(x))
        for result in got:
            result.fill_(99)


def test_outputs_that_share_memory_share_their_count_of_writes(tmp_path):
    program, x = tx.Program(exported(tmp_path, Views(), 2)), tx.ones(2, 4)
    for written, saved in (0, 1), (2, -1):
        tensors = [*program.run([x]), x]
        loss = (tensors[saved] * tx.ones(1).set_requires_grad(True)).sum()
        tensors[written].add_(1)
        with pytest.raises(ValueError, match="modified by an in-?place operation"):
            loss.backward()


def test_a_custom_operator_may_write_to_a_weight_without_saying_so(tmp_path):
    library = torch.library.Library("constants", "DEF")
    library.define("count(Tensor total) -> Tensor")
    library.impl("count", lambda total: total.add_(1).clone(), "CPU")
    library.impl("count", torch.empty_like, "Meta")

    class Hides(Counts):
        def forward(self, x):
            return [x + torch.ops.constants.count(self.count) + self.count.exp()]

    model, x = Hides(), torch.zeros(2, 4)
    program = tx.Program(exported(tmp_path, model, 2))
    for _ in range(3):
        assert_identical(program.run([x]), model(x))
