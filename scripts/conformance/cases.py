"""Writes conformance.json, or the file given, with PyTorch's results. It never loads tensorx."""

from __future__ import annotations

import json
import math
import sys
import warnings
from pathlib import Path
from typing import Any

import torch
from peers import PEERS, fill_read_only
from recorder import ROOT, Case, Seeded, name_of
from torch import float32, float64, int32, int64, tensor

# Raised only if a field changes its meaning, or a replayer must know a new one.
FORMAT = 1
TOLERANCES = {
    **{"float16": 2e-3, "bfloat16": 2e-2, "float32": 1e-5, "float64": 1e-10},
    **{"complex64": 1e-5, "complex128": 1e-10},
}
CASES: list[Case] = []


def case(name: str) -> Case:
    assert all(other.data["name"] != name for other in CASES), name
    CASES.append(Case(name, PEERS))
    return CASES[-1]


def grid(*shape: int, dtype: torch.dtype = float64, start: int = 0) -> torch.Tensor:
    """Distinct quarters of both signs, in no order, which every float type holds."""
    steps = torch.arange(start, start + math.prod(shape))
    return (((steps * 17 + 5) % 41 - 20.0) / 4).to(dtype).reshape(shape)


def each(group: str, *calls: tuple[Any, ...]) -> None:
    """One case for each call, which is its name, its arguments, and perhaps a dict of keywords."""
    for name, *args in calls:
        keywords = args.pop() if args and isinstance(args[-1], dict) else {}
        prefix = f"{group}/{name}/"
        made = case(prefix + str(1 + sum(c.data["name"].startswith(prefix) for c in CASES)))
        (made.write if name.endswith("_") else made.call)(name, *args, **keywords)


def dtypes() -> None:
    signed = [torch.int8, torch.int16, int32, int64]
    unsigned = [torch.uint8, torch.uint16, torch.uint32, torch.uint64]
    samples = [tensor([True, False, True])]
    samples += [tensor([torch.iinfo(t).min, 1, torch.iinfo(t).max], dtype=t) for t in signed]
    samples += [tensor([0, 1, torch.iinfo(t).max], dtype=t) for t in unsigned]
    samples += [
        tensor([-2.5, 0.1, math.inf, -math.inf, math.nan], dtype=t)
        for t in (torch.float16, torch.bfloat16, float32, float64)
    ]
    samples += [tensor([1 - 2j, 0.1j, -3], dtype=t) for t in (torch.complex64, torch.complex128)]
    for t in samples:
        name = name_of(t.dtype)
        case(f"dtypes/{name}/copy").call("copy", t)
        case(f"dtypes/{name}/item").call("item", t[2].clone())
        case(f"dtypes/{name}/ones").call("ones", [2], opts={"dtype": t.dtype})
        case(f"dtypes/{name}/cast").call("to_dtype", tensor([0, 1, 100]), t.dtype)
    each(
        "dtypes",
        ("add", tensor([1, 2], dtype=int32), grid(2, dtype=float32)),
        ("add", tensor([250, 3], dtype=torch.uint8), tensor([10, 3], dtype=torch.uint8)),
        ("div", tensor([1, -7]), tensor([2, 2])),
        ("mul", tensor([1 + 2j]), tensor([3 - 1j])),
        ("abs", tensor([3 + 4j], dtype=torch.complex128)),
        ("gt", grid(4), grid(4, start=1)),
        ("greater", grid(4), grid(4, start=1)),
        ("equal", tensor([1, 2]), tensor([1, 3])),
        ("view_dtype", tensor([1.0, -2.0]), int32),
        ("sum_full", tensor([True, True, False])),
    )


def scalars() -> None:
    each(
        "scalars",
        ("add_scalar", tensor([1, 2]), 2),
        ("add_scalar", tensor([1, 2]), 2.0),
        ("add_scalar", tensor([0]), 2**53 + 1),
        ("add_scalar", tensor([0]), -(2**63)),
        ("add_scalar", tensor([True, False]), True),
        ("add_scalar", grid(2), 0.1),
        ("mul_scalar", grid(2), 1 - 2j),
        ("mul_scalar", grid(2), math.inf),
        ("full", [2], 2**64 - 1, {"opts": {"dtype": torch.uint64}}),
        ("full", [1], math.nan, {"opts": {"dtype": float64}}),
        ("scalar_sub", 10, grid(3)),
        ("scalar_div", 1.0, grid(3)),
        ("scalar_pow", 2, tensor([0, 3, 10])),
        ("pow_scalar", grid(3), 2),
        ("clamp", grid(5), -1, 2.5),
        ("masked_fill", grid(3), tensor([True, False, True]), -math.inf),
        ("linspace", 0, 1.0, 5),
        ("arange", 1.0, 2, 0.25, {"opts": {"dtype": float64}}),
        ("logspace", 0, 2, 3, 0.1, {"dtype": float64}),
    )


def defaults_and_optionals() -> None:
    m, image = grid(2, 3), grid(1, 1, 3, 4)
    odd = tensor([math.nan, math.inf, -math.inf], dtype=float64)
    each(
        "defaults",
        ("zeros", [2, 3]),
        ("eye", 2),
        ("arange", 0.0, 3),
        ("hann_window", 4),
        ("hann_window", 4, False),
        ("add_full", m, grid(2, 3, start=1)),
        ("add_full", m, grid(2, 3, start=1), {"alpha": -2}),
        ("leaky_relu", m),
        ("softplus", m, {"threshold": 1}),
        ("triu", m),
        ("triu", m, -1),
        ("rot90", m),
        ("roll", m, [1]),
        ("layer_norm", m, [3]),
        ("conv2d", image, grid(1, 1, 2, 2)),
        ("conv2d", image, grid(1, 1, 2, 2), grid(1), [2, 1], [0, 1]),
        ("max_pool2d", image, [2, 2]),
        ("max_pool2d", image, [2, 2], {"ceil_mode": True}),
        ("isclose", odd, odd.clone(), {"equal_nan": True}),
        ("addmm", grid(2, 2), m, grid(3, 2), {"beta": 0.5, "alpha": 2}),
    )
    each(
        "optionals",
        ("linear", m, grid(2, 3, start=3)),
        ("linear", m, grid(2, 3, start=3), None),
        ("linear", m, grid(2, 3, start=3), grid(2)),
        ("clamp_full", m, None, 0),
        ("clamp_full", m, 0, None),
        ("clamp_tensor", m, None, grid(2, 3, start=1)),
        ("nan_to_num", odd, None, 0.0, -1.5),
        ("eye_full", 2),
        ("eye_full", 2, 0),
        ("eye_full", 2, 3, {"dtype": int32, "device": "cpu"}),
        ("sum_full", m),
        ("sum_full", m, [0], True),
        ("sum_full", m, None, {"dtype": float32}),
        ("argmax_full", m),
        ("argmax_full", m, 0),
        ("var_full", m, [1]),
        ("var_full", m, [1], {"correction": 0}),
        ("full_like", m, 7, {"dtype": torch.int8, "device": "cpu"}),
        ("full_like", m, 7),
        ("to", m, "cpu", float32),
        ("to_device", m, "cpu"),
        ("histogram", grid(6), 2, {"range": [-1.5, 6.0]}),
        ("interpolate", grid(1, 1, 3), [5], {"mode": "linear", "align_corners": True}),
        ("interpolate", grid(1, 1, 3), [5], {"mode": "linear", "align_corners": False}),
        ("interpolate", grid(1, 1, 3), {"scale_factor": [2.0]}),
        ("slice_scatter", m, grid(2, 2), 1, 1),
        ("slice_scatter", m, grid(2, 2), 1, None, 2),
        ("slice_scatter", m, grid(2, 1), 1, 0, 1),
        ("diff", grid(3), {"append": grid(1)}),
    )


def enums() -> None:
    m, row, spots = grid(2, 3), grid(1, 1, 4), tensor([0, 1, 0])
    points = tensor([[[[0.3, -0.2], [1.4, 0.9]]]], dtype=float64)
    lopsided = tensor([[2.0, 1.0], [-3.0, 5.0]], dtype=float64)
    bags = tensor([[0, 2], [1, 1]])
    choices: list[tuple[str, list[Any], str, str]] = [
        ("mse_loss", [m, grid(2, 3, start=1)], "reduction", "none mean sum"),
        ("kl_div", [m, m.abs() + 1], "reduction", "batchmean"),
        ("div_full", [tensor([7, -7]), tensor([2, 2])], "rounding_mode", "trunc floor"),
        ("gelu_full", [grid(3)], "approximate", "none tanh"),
        ("pad_full", [row, [2, 1]], "mode", "constant reflect replicate circular"),
        ("conv1d_padded", [row, grid(1, 1, 3)], "padding", "valid same"),
        (
            "quantile_scalar",
            [grid(4), 0.4],
            "interpolation",
            "linear lower higher midpoint nearest",
        ),
        ("interpolate", [row, [3]], "mode", "nearest nearest-exact linear area"),
        ("grid_sample", [grid(1, 1, 3, 3), points], "mode", "bilinear nearest bicubic"),
        ("grid_sample", [grid(1, 1, 3, 3), points], "padding_mode", "border reflection"),
        ("cdist_full", [m, grid(1, 3, start=9)], "compute_mode", "use_mm_for_euclid_dist"),
        ("searchsorted", [tensor([1, 2, 2, 3]), tensor([2])], "side", "left right"),
        ("meshgrid_full", [[grid(2), grid(3)]], "indexing", "ij xy"),
        ("scatter_reduce", [grid(2), 0, spots, grid(3)], "reduce", "sum prod mean amax amin"),
        ("scatter_scalar", [grid(2), 0, spots, 3], "reduce", "add multiply"),
        ("embedding_bag", [bags, grid(3, 2)], "mode", "sum mean max"),
        ("fft_fft", [grid(3)], "norm", "backward forward ortho"),
        ("linalg_eigvalsh", [lopsided], "UPLO", "L U"),
        ("linalg_qr", [grid(3, 2)], "mode", "reduced complete"),
        ("linalg_matrix_norm_named", [m], "ord", "fro nuc"),
        ("linalg_lstsq", [grid(3, 2), grid(3, 1, start=7)], "driver", "gelsd"),
    ]
    for name, args, keyword, values in choices:
        each("enums", *[(name, *args, {keyword: value}) for value in values.split()])
    each(
        "enums",
        ("div_full", tensor([7, -7]), tensor([2, 2]), {"rounding_mode": None}),
        ("zeros_full", [2], {"layout": torch.strided}),
    )
    made = case("enums/memory_format")
    made.call("detach", made.call("clone", grid(2, 2, 2, 2), memory_format=torch.channels_last))
    made.call("detach", made.call("contiguous_full", grid(2, 2, 2, 2), torch.channels_last))
    made = case("enums/layout")
    sparse = made.call_unchecked("to_sparse", m.relu(), layout=torch.sparse_csr)
    made.call("nnz", sparse)
    made.call("col_indices", sparse)
    made.call("to_dense", sparse)
    made.call("sparse_mm", sparse, grid(3, 2), "amax")
    case("enums/svd_driver").refuse("INVALID_ARGUMENT", "linalg_svdvals", m, driver="gesvdj")


def dims_and_indices() -> None:
    m, cube = grid(2, 3), grid(2, 3, 4)
    each(
        "dims",
        *[("sum_dim", cube, dim) for dim in (0, 1, -1, -3)],
        ("mean_dim", m, 1, True),
        ("cumsum", m, 0),
        ("softmax", m, -1),
        ("amax", cube, [0, -1]),
        ("transpose", cube, 0, -1),
        ("permute", cube, [2, 0, 1]),
        ("movedim", cube, [0], [-1]),
        ("flip", m, [1]),
        ("unsqueeze", m, 0),
        ("unsqueeze", m, -1),
        ("squeeze", grid(2, 1), 1),
        ("diagonal", cube, 1, 1, 2),
        ("reshape", m, [3, -1]),
        ("flatten", cube, 1),
        ("expand", grid(2, 1), [-1, 3]),
        ("repeat", m, [1, 2]),
        ("add", grid(2, 1), grid(1, 3)),
        ("matmul", m, grid(3, 4)),
    )
    each(
        "indices",
        *[("select", m, 1, position) for position in (0, 2, -1)],
        ("narrow", m, 1, 1, 2),
        *[("slice", grid(5), 0, *bounds) for bounds in [(1, 3), (0, -1), (-2, 99), (0, 5, 2)]],
        ("slice", grid(5), 0, 0, 0),
        ("tensor_split_at", grid(5), [1, 3]),
        ("index_select", m, 1, tensor([2, 0, 0])),
        ("index_select", m, 0, tensor([1], dtype=int32)),
        ("gather", m, 1, tensor([[2], [0]])),
        ("embedding", tensor([2, 0]), grid(3, 2)),
        ("one_hot", tensor([0, 2])),
        ("argmax", m, 1),
        ("argsort", m, {"descending": True}),
        ("nonzero", tensor([[0, 1], [1, 0]])),
        ("nonzero_tuple", tensor([[0, 1, 1], [1, 0, 0]])),
        ("nonzero_static", tensor([0, 5]), {"size": 2}),
        ("searchsorted", tensor([3, 1, 2]), tensor([2]), {"sorter": tensor([1, 2, 0])}),
        ("cross_entropy", m, tensor([2, 0])),
        ("cross_entropy", m, tensor([2, 0]), {"ignore_index": 0}),
        ("cross_entropy", m, tensor([-100, 1])),
        ("cross_entropy", m, tensor([[0.5, 0.25, 0.25], [0, 1, 0]], dtype=float64)),
        ("index_put", m, [None, tensor([2, 0])], grid(2, 2, start=7)),
        ("index_put", m, [tensor([1, 1]), tensor([0, 0])], grid(2), True),
        ("index_put", m, [tensor([False, True])], grid(1, 3, start=9)),
    )


def lists_and_results() -> None:
    m, repeats = grid(2, 3), tensor([3, 1, 3, 2])
    each(
        "lists",
        ("cat", m, grid(1, 3)),
        ("cat_many", [m]),
        ("cat_many", [m, grid(2, 1), m], 1),
        ("stack", [grid(2), grid(2, start=2)], -1),
        ("einsum", "ij,kj->ik", [m, grid(4, 3)]),
        ("chunk", grid(5), 2),
        ("split_with_sizes", m, [1, 2], 1),
        ("unbind", grid(20)),
        ("unbind", grid(0, 2)),
    )
    each(
        "results",
        ("topk", m, 2),
        ("topk", m, 1, 0, False),
        ("sort", m),
        ("max_full", m, 0),
        ("max_dim", m, 0),
        ("var_mean", m),
        ("linalg_slogdet", grid(2, 2)),
        ("linalg_lu", grid(2, 2)),
        ("unique", repeats),
        ("unique", repeats, {"return_counts": True}),
        ("unique", repeats, {"return_inverse": True, "return_counts": True}),
        ("max_pool1d_full", grid(1, 4), [2]),
        ("max_pool1d_full", grid(1, 4), [2], {"return_indices": True}),
        ("allclose", m, m + 1e-3),
        ("allclose", m, m + 1e-3, {"atol": 1e-2}),
        ("all_finite", m),
        ("dense_dim", m),
    )
    case("results/string").call_unchecked("hardware_summary")


def layouts() -> None:
    strided = {
        "column_major": grid(3, 2).T,
        "gaps": grid(2, 6)[:, ::2],
        "repeated": grid(1, 3).expand(2, 3),
    }
    for name, t in strided.items():
        made = case(f"strides/{name}")
        made.call("copy", t)
        made.call("sum_dim", t, 1)
        made.call("matmul", t, grid(3, 2))
        made.call("transpose", t, 0, 1)
    case("strides/written").write("add_", grid(2, 6)[:, ::2], grid(3, 2).T)
    made = case("strides/read_only")
    made.call("neg", made.read_only(grid(3)))
    point = tensor(1.5, dtype=float64)
    each(
        "zero_d",
        ("add", point, point.clone()),
        ("mul", grid(2, dtype=float32), point),
        ("sum", grid(2, 3)),
        ("ones", []),
        ("reshape", grid(1), []),
        ("unsqueeze", point, 0),
        ("stack", [point, point]),
        ("neg_", point.clone()),
    )
    each(
        "empty",
        ("zeros", [0, 3]),
        ("copy", grid(0)),
        ("add", grid(2, 0), grid(2, 1)),
        ("sum", grid(0)),
        ("sum_dim", grid(0, 3), 0),
        ("matmul", grid(2, 0), grid(0, 2)),
        ("cat", grid(0, 2), grid(1, 2)),
        ("index_select", grid(3), 0, tensor([], dtype=int64)),
        ("nonzero", tensor([0, 0])),
    )


def writes() -> None:
    each(
        "in_place",
        ("add_", grid(2, 3), grid(2, 1)),
        ("mul_scalar_", tensor([1, 2]), 3),
        ("relu_", grid(4)),
        ("fill_", grid(2), 0.1),
        ("zero_", grid(2)),
        ("copy_", tensor([0, 0], dtype=int32), grid(2)),
        ("clamp_", grid(4), None, 0),
        ("addcmul_", grid(2), grid(2, start=1), grid(2, start=2), {"value": 0.5}),
        ("scatter_add_", grid(2), 0, tensor([1, 1]), grid(2, start=3)),
        ("index_put_", grid(2, 3), [None, tensor([1])], grid(2, 1, start=7)),
    )
    made, base = case("in_place/through_a_view"), grid(2, 3)
    made.call("fill_", made.call("select", base, 1, 1), 9)
    made.call("copy", base)
    made, base = case("in_place/not_through_a_copy"), grid(2)
    made.call("fill_", made.call("copy", base), 9)
    made.call("copy", base)
    made, t = case("in_place/twice_the_same"), grid(3)
    made.write("mul_", t, t)
    made, mean, var = case("in_place/optional_tensors"), grid(2), grid(2).abs()
    made.call("batch_norm", grid(3, 2), running_mean=mean, running_var=var, training=True)
    made.call("copy", mean)
    made.call("copy", var)
    made = case("in_place/lists")
    params, grads, ms = ([grid(2, start=n), grid(1, start=n + 5)] for n in range(3))
    vs = [grid(2).abs(), grid(1).abs()]
    made.call("adam_step_batched", params, grads, ms, vs, [0.1, 0.01], 0.9, 0.99, 1e-8, 0.0, 2)
    for t in (*params, ms[0], vs[1]):
        made.call("copy", t)


def random() -> None:
    each(
        "random",
        ("rand_with", [3], Seeded(7)),
        ("randperm_with", 5, Seeded(2**64 - 1)),
        ("rand_like", grid(2), {"generator": Seeded(1)}),
    )
    made = case("random/manual_seed")
    made.call("manual_seed", 2**63 + 5)
    made.call("randint", 0, 1000, [3])
    made.call("rand_like", grid(2))


def gradients() -> None:
    differentiated: list[tuple[Any, ...]] = [
        ("tanh",),
        ("matmul", grid(3, 2)),
        ("softmax", 0),
        ("transpose", 0, 1),
        ("select", 1, -1),
        ("index_select", 1, tensor([2, 2, 0])),
        ("cross_entropy", tensor([1, 2])),
        ("topk", 2),
    ]
    for name, *args in differentiated:
        made = case(f"gradients/{name}")
        x = made.call("set_requires_grad", grid(2, 3))
        y = made.call(name, x, *args)
        y = y[0] if name == "topk" else y
        made.call("backward_with", y, grid(*y.shape, start=3))
        made.call("grad", x)

    made = case("gradients/adding_up")
    x = made.call("set_requires_grad", grid(3, dtype=float32))
    made.call("grad", x)
    loss = made.call("sum", made.call("mul", x, x))
    made.call("requires_grad", loss)
    made.call("is_leaf", loss)
    made.call("backward_with", loss, None, True)
    made.call("backward", loss)
    made.call("grad", x)
    made.refuse("INVALID_ARGUMENT", "backward", loss)
    made.call("clip_grad_norm_fused", [x], 1.0)
    made.call("zero_grad", x)
    made.call("grad", x)

    made = case("gradients/without_adding_up")
    x, unused = (made.call("set_requires_grad", grid(2)) for _ in range(2))
    cube = made.call("pow_scalar", x, 3)
    made.call("gradients", [cube], [x, unused], [grid(2, start=1)], retain_graph=True)
    made.call("gradients", [made.call("sum", cube)], [x], retain_graph=True, create_graph=True)

    made = case("gradients/switched_off")
    x = made.call("set_requires_grad", grid(2))
    made.call("set_grad_enabled", False)
    made.call("is_grad_enabled")
    y = made.call("neg", x)
    made.call("set_grad_enabled", True)
    made.call("requires_grad", y)
    made.call("requires_grad", made.call("detach", x))


def errors() -> None:
    m = grid(2, 3)
    refused: list[tuple[Any, ...]] = [
        ("INVALID_ARGUMENT", "add", m, grid(2, 4)),
        ("INVALID_ARGUMENT", "matmul", m, m),
        ("INVALID_ARGUMENT", "view", m, [4]),
        ("INVALID_ARGUMENT", "item", m),
        ("INVALID_ARGUMENT", "stack", []),
        ("INVALID_ARGUMENT", "einsum", 'i%s\\"é', [m]),
        ("INVALID_ARGUMENT", "backward", grid(1)),
        ("INDEX", "sum_dim", m, 2),
        ("INDEX", "softmax", m, -3),
        ("INDEX", "select", m, 0, 2),
        ("INDEX", "index_select", grid(3), 0, tensor([3])),
        ("INDEX", "sort", m, 5),
        ("INDEX", "chunk", m, 2, 2),
        ("DTYPE", "mm", m, grid(3, 2, dtype=float32)),
        ("DTYPE", "mean", tensor([1, 2])),
        ("DTYPE", "set_requires_grad", tensor([1])),
        ("OUT_OF_MEMORY", "eye", 2**29),
        ("NO_DRIVER OLD_DRIVER NO_CUDA_BUILD INDEX", "to_device", m, "cuda:99"),
    ]
    for statuses, name, *args in refused:
        case(f"errors/{statuses.split()[0].lower()}/{name}").refuse(statuses, name, *args)

    made, t = case("errors/dtype/nothing_is_written"), tensor([1, 2])
    made.refuse("DTYPE", "add_", t, grid(2))
    made.call("copy", t)
    made = case("errors/unsupported/sparse")
    made.refuse("UNSUPPORTED", "cumsum", made.call_unchecked("to_sparse", m), 0)
    made = case("errors/read_only")
    made.peers = PEERS | {"fill_": fill_read_only}
    t = made.read_only(grid(2, 2))
    made.refuse("READ_ONLY", "fill_", t, 1)
    made.refuse("READ_ONLY", "fill_", made.call("select", t, 0, 0), 1)
    made.call("copy", t)
    case("errors/io").refuse_file("IO", "no such file.safetensors")
    case("errors/format").refuse_file("FORMAT", "conformance.json")


def main() -> None:
    warnings.simplefilter("ignore")
    groups = [dtypes, scalars, defaults_and_optionals, enums, dims_and_indices, lists_and_results]
    for group in (*groups, layouts, writes, random, gradients, errors):
        group()
    head = {
        "notice": "Generated by `make conformance`. Do not edit. docs/bindings.md has the format.",
        "format": FORMAT,
        "tolerances": TOLERANCES,
    }
    lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in head.items()]
    cases = [json.dumps(made.data, separators=(",", ":"), allow_nan=False) for made in CASES]
    lines.append('"cases": [\n' + ",\n".join(cases) + "\n]")
    path = Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT / "conformance.json"
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
