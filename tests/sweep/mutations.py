"""Seeded changes to a valid call."""

import math
from dataclasses import replace

import torch
from operands import LAYOUTS, SPARSE, Operand

SMALL = [0, 1, -1, 2, -2, 3, 4, 7, -7, 33]
EXTREME = [2**31, -(2**31) - 1, 2**32 + 1, 2**62, 2**63 - 1, -(2**63), -(2**63) + 1]
REALS = [0.0, 1.0, -1.0, 0.5, -0.25, 2.5, 1e-30, 1e30, -1e300, math.nan, math.inf, -math.inf]
DTYPES = [
    getattr(torch, name)
    for name in "float64 float32 float16 bfloat16 int64 int32 int8 uint8 bool complex64".split()  # noqa: SIM905
]


def paths(arguments):
    """Each argument, and each item of a list, as the container that holds it and its key."""
    for name, value in arguments.items():
        yield arguments, name
        if isinstance(value, list):
            yield from ((value, index) for index in range(len(value)))


def resized(values, shape):
    """Fills `shape` by repeating `values`, so that a tensor of indices stays in range."""
    count = math.prod(shape)
    if values.numel() == 0:
        return torch.ones(shape, dtype=values.dtype)
    return values.flatten().repeat(count // values.numel() + 1)[:count].view(shape)


def reshaped(operand, random):
    shape = list(operand.values.shape)
    others = [[], [1], [0], [1, *shape], [*shape, 1], [2, *shape], shape[1:], shape[:-1]]
    if shape and random.random() < 0.7:
        dim = random.randrange(len(shape))
        shape[dim] = random.choice([0, 0, 1, 1, shape[dim] + 1, 37])
    else:
        shape = random.choice(others)
    return Operand(resized(operand.values, shape))


def cast(values, dtype):
    return (values.real if values.is_complex() and not dtype.is_complex else values).to(dtype)


def poisoned(operand, random):
    values = operand.values.clone()
    if values.is_floating_point() or values.is_complex():
        poison = torch.tensor(random.choice([math.nan, math.inf, -math.inf, 0.0, -1.0, 1e30]))
    else:
        poison = torch.tensor(random.choice([0, -1, -99, 99, 10**8, *EXTREME]))
    if values.numel() and random.random() < 0.6:
        values.view(-1)[random.choice([-1, random.randrange(values.numel())])] = poison
    else:
        values.copy_(poison)
    return Operand(values)


def laid_out(operand, random):
    values = operand.values
    layout = random.choice([*LAYOUTS[1:], "gaps", "transposed", random.choice(list(SPARSE))])
    suits = {
        "negated": values.is_floating_point() or values.is_complex(),
        "expanded": values.ndim > 0,
        "reversed": values.ndim > 0 and values.dtype != torch.bfloat16,
        "coo": values.dtype in DTYPES[:2],
        "csr": values.dtype in DTYPES[:2] and values.ndim == 2,
    }
    if not suits.get(layout, True):
        layout = "gaps"
    if layout == "expanded":
        values = values[:1].expand(values.shape).contiguous()
    return replace(operand, values=values, layout=layout)


def changed_operand(operand, random):
    changes = [
        reshaped,
        reshaped,
        laid_out,
        laid_out,
        poisoned,
        lambda o, r: Operand(cast(o.values, r.choice(DTYPES))),
        lambda o, r: replace(o, read_only=True),
    ]
    return random.choice(changes)(operand, random)


def changed(value, random):
    if isinstance(value, Operand):
        return changed_operand(value, random)
    if isinstance(value, bool):
        return not value
    if isinstance(value, int):
        return random.choice(random.choice([SMALL, SMALL, EXTREME]))
    if isinstance(value, float):
        return random.choice(REALS)
    if isinstance(value, list):
        return random.choice([[], value[:-1], value[:1], value * 2, value[::-1]])
    if isinstance(value, torch.dtype):
        return random.choice(DTYPES)
    return random.choice(["", "é->", value + value]) if isinstance(value, str) else value


def reshape_all_alike(operands, random):
    """Changes one extent in every operand that has it, so that the shapes still agree."""
    extents = sorted({extent for box, key in operands for extent in box[key].values.shape})
    if extents:
        old, new = random.choice(extents), random.choice([0, 1, 1, 17])
        for box, key in operands:
            shape = [new if extent == old else extent for extent in box[key].values.shape]
            box[key] = Operand(resized(box[key].values, shape))


def cast_all_alike(operands, dtype):
    for box, key in operands:
        values, layout = box[key].values, box[key].layout
        if values.is_floating_point():
            values = cast(values * (1 if dtype.is_floating_point else 3), dtype)
            box[key] = Operand(values, layout if layout in SPARSE else "plain")
        elif values.is_complex() and dtype == torch.float64:
            box[key] = Operand(values.to(torch.complex128))


def overlap(operands, random):
    (box, key), (other_box, other_key) = random.sample(operands, 2)
    first, second = box[key].values, other_box[other_key].values
    if first.dtype == second.dtype:
        start = min(random.choice([0, 0, 1, first.numel() // 2]), first.numel())
        vector = torch.cat([first.flatten(), second.flatten()])
        box[key] = Operand(first, shared=(vector, 0))
        piece = vector[start : start + second.numel()].view(second.shape)
        other_box[other_key] = Operand(piece, shared=(vector, start))


def mutate(arguments, count, random, draw):
    """Makes `count` changes in `arguments`. `draw` gives any value of a parameter's type."""

    def operands():
        return [(box, key) for box, key in paths(arguments) if isinstance(box[key], Operand)]

    # Finite differences need the precision.
    if count == 0 or random.random() < 0.6:
        cast_all_alike(operands(), torch.float64)
    overlaps = False
    for _ in range(count if arguments else 0):
        kind = random.random()
        if kind < 0.12:
            reshape_all_alike(operands(), random)
        elif kind < 0.2:
            cast_all_alike(operands(), random.choice(DTYPES))
        elif kind < 0.28 and len(operands()) > 1:
            overlaps = True
        elif kind < 0.4 and draw:
            name = random.choice(list(arguments))
            arguments[name] = draw(name, random)
        else:
            box, key = random.choice(operands() * 2 + list(paths(arguments)))
            box[key] = changed(box[key], random)
    if overlaps and len(operands()) > 1:
        overlap(operands(), random)
