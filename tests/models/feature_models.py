"""Small models, each with one thing that `torch.export` can put in an archive.

Run as `feature_models.py FOLDER`, it saves each as NAME.pt2 and NAME.decomposed.pt2. Outside an
export, control flow is plain Python, so that the expected values do not come from PyTorch's own
higher-order operators.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import nn
from torch.export import Dim

IS_OLD = torch.__version__ < "2.9"
ROWS = {0: Dim("rows", max=100)}


def cond(test, yes, no, operands):
    if torch.compiler.is_exporting():
        return torch.cond(test, yes, no, operands)
    return (yes if test else no)(*operands)


def while_loop(test, body, state):
    if torch.compiler.is_exporting():
        return torch._higher_order_ops.while_loop(test, body, state)
    while test(*state):
        state = body(*state)
    return state


def scan(step, state, x):
    if torch.compiler.is_exporting():
        return torch._higher_order_ops.scan(step, state, x)
    results = []
    for row in x:
        state, result = step(state, row)
        results.append(result)
    return state, torch.stack(results)


def map_rows(function, x, other):
    if torch.compiler.is_exporting():
        from torch._higher_order_ops.map import map

        return map(function, x, other)
    return torch.stack([function(row, other) for row in x])


def define_operators():
    @torch.library.custom_op("features::shifted", mutates_args=())
    def shifted(x: torch.Tensor, by: float) -> torch.Tensor:
        return x + by

    @torch.library.custom_op("features::accumulate", mutates_args=["total", "others"])
    def accumulate(total: torch.Tensor, others: list[torch.Tensor], x: torch.Tensor) -> None:
        for tensor in total, *others:
            tensor.add_(x.sum(0)[: len(tensor)])

    shifted.register_fake(lambda x, by: torch.empty_like(x))
    shifted.register_autograd(lambda context, gradient: (gradient, None))


def rows(count, columns=4):
    return (torch.randn(count, columns),)


@dataclass
class Case:
    model: type
    inputs: Callable = rows
    dynamic: object = (ROWS,)
    sizes: tuple = (6, 3, 9)
    keywords: Callable = field(default=lambda size: {})
    # False where PyTorch 2.7 cannot export it.
    in_old: bool = True

    def build(self):
        torch.manual_seed(0)
        return self.model()

    def export(self):
        size = self.sizes[0]
        return torch.export.export(
            self.build(), self.inputs(size), self.keywords(size), dynamic_shapes=self.dynamic
        )


class WithLayer(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(4, 4)


class Sizes(WithLayer):
    def forward(self, x):
        n = x.shape[0]
        ramp = torch.arange((3 * n - 20) % 7 + (n - 20) // 3 + 9) * (n / 4) ** 0.5
        padded = torch.cat([self.layer(x), x.new_zeros(n // 2 + 1, 4)])
        return padded.flatten() / n, ramp, n * 2


class DataDependent(WithLayer):
    def forward(self, x):
        y = self.layer(x)
        count = (x > 0).sum().item()
        torch._check(count >= 0)
        return y[x > 0] * 2, x.nonzero().sum(0), torch.ones(count) * y.sum()


class Branch(WithLayer):
    def forward(self, x):
        by_value = cond(x.sum() > 0, lambda x: self.layer(x).sin(), lambda x: x.cos(), (x,))
        return cond(x.shape[0] > 4, lambda y: y * 2, lambda y: y - 1, (by_value,))


class Loop(WithLayer):
    def forward(self, x):
        def step(i, y):
            return i + 1, self.layer(y).tanh()

        return while_loop(lambda i, y: i < x.shape[0], step, (torch.tensor(0), x * 2))


class Scan(WithLayer):
    def forward(self, x):
        def step(state, row):
            state = (self.layer(state) + row).tanh()
            return state, state * 2

        return scan(step, torch.zeros(4), x)


class Prefix(nn.Module):
    def forward(self, x):
        if not torch.compiler.is_exporting():
            return x.cumprod(0)
        return torch._higher_order_ops.associative_scan(lambda a, b: a * b, x, 0)


class Map(WithLayer):
    def forward(self, x):
        return map_rows(lambda row, w: (w @ row).sin(), x, self.layer.weight)


class Vectorized(WithLayer):
    def forward(self, x):
        def of_row(row):
            y = torch.vmap(lambda column: (column @ row).sin(), in_dims=1)(self.layer.weight)
            return y * self.layer.bias / x.shape[0] + torch.arange(4)

        return torch.vmap(of_row)(x)


class Regions(WithLayer):
    def forward(self, x):
        with torch.no_grad():
            scale = self.layer(x).abs() + 1
        with torch.autocast("cpu", torch.bfloat16):
            rough = self.layer(x)
            with torch.autocast("cpu", enabled=False):
                fine = self.layer(x)
        return fine * scale, rough


class Constants(nn.Module):
    def __init__(self):
        super().__init__()
        self.attribute = torch.randn(4)
        self.register_buffer("unsaved", torch.randn(8)[2:6], persistent=False)
        self.register_buffer("flags", torch.tensor([True, False, True, True]))
        self.register_buffer("nothing", torch.zeros(0, 4))
        self.turned = nn.Parameter(torch.randn(4, 4).T)
        self.unused = nn.Parameter(torch.randn(2).half())

    def forward(self, x):
        y = (x @ self.turned + self.attribute) * self.unsaved + torch.tensor([1.0, 2, 3, 0.1])
        y = torch.cat([y, self.nothing]).masked_fill(~self.flags, float("-inf"))
        return y.softmax(1), y.clamp(min=-3.0, max=float("inf")).double() * 0.1234567890123457


class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.head = nn.Embedding(7, 4), nn.Linear(4, 7)
        self.head.weight = self.embed.weight

    def forward(self, ids):
        return self.head(self.embed(ids).tanh())


class Training(WithLayer):
    def __init__(self):
        super().__init__()
        self.norm = nn.BatchNorm1d(4)
        self.register_buffer("total", torch.zeros(4))

    def forward(self, x):
        self.total.add_(x.detach().sum(0))
        return self.norm(self.layer(x)).sin()


class WritesItsInput(WithLayer):
    def forward(self, x, counts):
        counts[:, 0] += 1
        return self.layer(x) + counts


class InPlace(WithLayer):
    def forward(self, x):
        y = self.layer(x)
        y[:, 1:3].mul_(2)
        y = y.relu_() + 1
        y.unsqueeze_(0)
        y.transpose_(1, 2)
        return y * 2


class Flattens(WithLayer):
    def forward(self, x):
        return self.layer(x).sum() * x.contiguous().view(-1).cumsum(0)


class Pieces(WithLayer):
    def forward(self, x):
        first, _, last = self.layer(x).split([1, 2, 1], dim=1)
        best = x.max(1)
        return first * last, best.indices, x[:, torch.tensor([0, 2])], x.to(torch.int32).unbind(1)


class Nested(WithLayer):
    def forward(self, x, pair, scale, *, extra, mode, absent=None):
        y = self.layer(x) * scale + pair[0] + pair[1][0] * extra["a"] - extra["b"][7]
        return {"y": y, "none": None, "more": [y.sum(), (3, 2.5, True, mode)], "rows": x.shape[0]}


class Custom(WithLayer):
    def forward(self, x):
        total, other = x.new_ones(6), x.new_zeros(3)
        torch.ops.features.accumulate(total[1:5], [other], x.detach())
        return torch.ops.features.shifted(self.layer(x), 0.5) * total[:4], other


class Doubled(nn.Module):
    """`y` has twice the rows of `x` and one more. `z` has any even count."""

    def forward(self, x, y, z):
        return x + y[1::2], z.reshape(-1, 2)


class Guarded(nn.Module):
    def forward(self, x, count):
        return x.reshape(3, -1) * count


class Potential(nn.Module):
    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(nn.Linear(4, 8), nn.SiLU(), nn.Linear(8, 1))

    def forward(self, x):
        return self.net(x).sum()


def doubled(size):
    return torch.randn(size, 4), torch.randn(2 * size + 1, 4), torch.randn(2 * size + 2)


def counts(size):
    return torch.randn(size, 4), torch.ones(size, 4, dtype=torch.int64)


def nested(size):
    return torch.randn(size, 4), (torch.randn(size, 1), [torch.randn(4)]), 3


def nested_keywords(size):
    extra = {"a": torch.randn(()), "b": {7: torch.randn(4)}}
    return {"extra": extra, "mode": "fast", "absent": None}


NESTED_DIMS = {"x": ROWS, "pair": (ROWS, [None]), "scale": None, "mode": None, "absent": None}
HALF = Dim("half", min=3, max=50)
CASES = {
    "sizes": Case(Sizes, dynamic=({0: Dim.DYNAMIC},), sizes=(6, 9, 31)),
    "data_dependent": Case(DataDependent),
    "cond": Case(Branch, sizes=(6, 2, 3, 8, 9)),
    "while_loop": Case(Loop),
    "scan": Case(Scan),
    "associative_scan": Case(Prefix, in_old=False),
    "map": Case(Map),
    "vmap": Case(Vectorized, in_old=False),
    "regions": Case(Regions),
    "constants": Case(Constants),
    "tied": Case(Tied, lambda size: (torch.randint(7, (size,)),)),
    "training": Case(Training, dynamic=({0: Dim.DYNAMIC},)),
    "writes_its_input": Case(WritesItsInput, counts, (ROWS, ROWS)),
    "in_place": Case(InPlace),
    "flattens": Case(Flattens),
    "pieces": Case(Pieces),
    "custom": Case(Custom),
    "doubled": Case(
        Doubled, doubled, ({0: HALF}, {0: 2 * HALF + 1}, {0: 2 * Dim("pairs", min=3, max=40)})
    ),
    "guarded": Case(
        Guarded,
        lambda size: (torch.randn(size), size + 1),
        ({0: Dim.DYNAMIC}, Dim.DYNAMIC),
        sizes=(6, 9, 30),
        in_old=False,
    ),
    "potential": Case(Potential),
    "nested": Case(
        Nested,
        nested,
        NESTED_DIMS | {"extra": {"a": None, "b": {7: None}}},
        keywords=nested_keywords,
    ),
}


def main(folder):
    define_operators()
    for name, case in CASES.items():
        if case.in_old or not IS_OLD:
            program = case.export()
            torch.export.save(program, folder / f"{name}.pt2", extra_files={"note": name})
            torch.export.save(program.run_decompositions(), folder / f"{name}.decomposed.pt2")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
