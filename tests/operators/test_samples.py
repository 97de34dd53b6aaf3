"""PyTorch's own samples, given to the typed operator of the same name just as PyTorch gets them.

Values, dtypes, gradients and in-place forms are compared with PyTorch's Python functions, so the
defaults and the order of arguments are too. OP_DB_DTYPE and TYPED_SAMPLES widen the run.
"""

import inspect
import itertools
import os
import re
import warnings
from collections import defaultdict

import pytest
import tensorx
import torch
from table_entries import OPERATORS
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map

DTYPE = getattr(torch, os.environ.get("OP_DB_DTYPE", "float32"))
SAMPLES = int(os.environ.get("TYPED_SAMPLES", "8"))
UNINITIALIZED = {"empty", "empty_like", "new_empty"}
# Released names whose meaning or defaults are not PyTorch's. test_typed.py has their cases.
OWN_MEANING = set(
    """gt lt ge le equal arange full linspace batch_norm conv_transpose2d grid_sample dropout
    native_layer_norm slice select narrow where_cond""".split()  # noqa: SIM905
)
# The calls that a typed operator may decline, by what the message says.
DECLINED = {
    "fractional_max_pool2d": r"`random_samples` must lie in \[0, 1\)",
    "interpolate": 'got "(inter-area|lanczos)"',
}
# PyTorch's tests wrap these functions, so ours get the same wrappers.
WRAPPED = {
    "einsum": lambda tensors, equation: tensorx.einsum(equation, tensors),
    "linalg.lstsq.grad_oriented": lambda a, b, driver: a.linalg_lstsq(b, driver=driver)[:2],
    "linalg.pinv.singular": lambda a, b: (a @ b.mT).linalg_pinv(),
    "nn.functional.embedding": lambda weight, t, **more: t.embedding(weight, **more),
    "nn.functional.embedding_bag": lambda weight, t, **more: t.embedding_bag(weight, **more),
    "nn.functional.unfold": tensorx.im2col,
    "normal.in_place": lambda t, *rest, **more: t.clone().normal_(*rest, **more),
    "normal.number_mean": lambda std, mean, *rest, **more: tensorx.normal(mean, std, *rest, **more),
    "where": lambda t, condition, other: tensorx.where(condition, t, other),
    "zero_": lambda t: t.clone().zero_(),
}


def name_of(info):
    return re.sub(r"^nn\.functional\.", "", info.name).replace(".", "_")


def id_of(info):
    return f"{info.name}.{info.variant_test_name}".rstrip(".")


INFOS = [
    pytest.param(info, id=id_of(info))
    for info in op_db
    if name_of(info) in OPERATORS and name_of(info) not in OWN_MEANING
]


def fresh(value):
    """A leaf with the same elements and strides."""
    if not torch.is_tensor(value):
        return value
    return value.detach().resolve_conj().clone().requires_grad_(value.requires_grad)


def as_ours(value):
    if not torch.is_tensor(value):
        return value
    if value.layout == torch.sparse_csr:
        parts = (value.crow_indices(), value.col_indices(), value.values().detach())
        return tensorx.sparse_csr_tensor(*map(as_ours, parts), value.shape)
    shared = tensorx.from_dlpack(fresh(value).detach())
    return shared.set_requires_grad() if value.requires_grad else shared


def comparable(value):
    if isinstance(value, tensorx.Tensor):
        return torch.from_dlpack(value.detach().to_dense().resolve_conj().resolve_neg())
    if torch.is_tensor(value):
        return value.detach().to_dense().resolve_conj().resolve_neg()
    return value


def assert_same(ours, theirs):
    ours, theirs = ([comparable(leaf) for leaf in tree_leaves(each)] for each in (ours, theirs))
    torch.testing.assert_close(ours, theirs, equal_nan=True)


def seeded(function, arguments):
    # The seed that PyTorch's samples set around a random operator.
    torch.manual_seed(42)
    first, rest, keywords = arguments
    return function(first, *rest, **keywords)


def compare_gradients(ours, theirs, our_arguments, their_arguments):
    results = zip(tree_leaves(ours), tree_leaves(theirs), strict=True)
    pairs = [pair for pair in results if getattr(pair[1], "requires_grad", False)]
    try:
        sum(their.abs().sum() for _, their in pairs).backward()
    except (AttributeError, RuntimeError):
        return  # Nothing is differentiable, or PyTorch has no derivative.
    sum(our.abs().sum() for our, _ in pairs).backward()
    for our, their in zip(*map(tree_leaves, (our_arguments, their_arguments)), strict=True):
        if torch.is_tensor(their) and their.grad is not None:
            assert_same(our.grad, their.grad)


def compare(info, sample):
    """Whether PyTorch took the sample."""
    name, given = name_of(info), (sample.input, sample.args, sample.kwargs)
    their_arguments, our_arguments = tree_map(fresh, given), tree_map(as_ours, given)
    try:
        theirs = seeded(info.op, their_arguments)
    except Exception:
        return False
    if "_random_samples" in sample.kwargs:
        our_arguments[2]["random_samples"] = our_arguments[2].pop("_random_samples")
    ours = seeded(WRAPPED.get(id_of(info), getattr(tensorx, name)), our_arguments)
    if name in UNINITIALIZED:
        assert (ours.shape, f"torch.{ours.dtype}") == (theirs.shape, str(theirs.dtype))
        return True
    assert_same(ours, theirs)
    if not any(torch.is_tensor(t) and t.layout != torch.strided for t in tree_leaves(given)):
        compare_gradients(ours, theirs, our_arguments, their_arguments)
    if info.inplace_variant and f"{name}_" in OPERATORS and not sample.broadcasts_input:
        plain = tree_map(lambda v: v.detach() if torch.is_tensor(v) else v, given)
        their_arguments, our_arguments = tree_map(fresh, plain), tree_map(as_ours, plain)
        try:
            theirs = seeded(info.inplace_variant, their_arguments)
        except Exception:
            return True
        assert seeded(getattr(tensorx, f"{name}_"), our_arguments) is our_arguments[0]
        assert_same(our_arguments[0], theirs)
    return True


def samples_of(info):
    supported = info.supported_dtypes("cpu")
    dtypes = [DTYPE, torch.float64, torch.complex64, torch.int64, *supported]
    dtype = next((dtype for dtype in dtypes if dtype in supported), DTYPE)
    needs_grad = info.supports_autograd and dtype in info.supported_backward_dtypes("cpu")
    needs_grad = needs_grad and (dtype.is_floating_point or dtype.is_complex)
    first = list(itertools.islice(info.sample_inputs("cpu", dtype, needs_grad), 8 * SAMPLES))
    # Takes one sample of each form of call before taking a second of any form.
    forms = defaultdict(list)
    for sample in first:
        values = (*sample.args, *sample.kwargs.values())
        forms[(*sample.kwargs, *map(type, values))].append(sample)
    mixed = [s for row in itertools.zip_longest(*forms.values()) for s in row if s is not None]
    return mixed[: max(SAMPLES, len(forms))]


@pytest.mark.parametrize("info", INFOS)
def test_a_typed_operator_does_what_pytorchs_function_does(info):
    compared = 0
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for sample in samples_of(info):
            try:
                compared += compare(info, sample)
            except (TypeError, ValueError) as error:
                if not re.search(DECLINED.get(name_of(info), "$never"), str(error)):
                    raise
    assert compared > 0 or id_of(info) == "nn.functional.interpolate.inter-area"


def test_most_of_what_pytorch_samples_is_typed():
    assert len({name_of(info) for info in op_db} & set(OPERATORS)) >= 480


def test_a_function_of_the_layers_has_each_parameter_that_pytorchs_has():
    left_out = {"out", "size_average", "reduce", "_stacklevel", "_random_samples"}
    lacking = {}
    for name, theirs in inspect.getmembers(torch.nn.functional, inspect.isfunction):
        if name in OPERATORS and name != "unfold":
            forms = [e for e in OPERATORS.values() if name in (e["name"], *e["also_named"])]
            own = {parameter["name"] for form in forms for parameter in form["parameters"]}
            own |= set(inspect.signature(getattr(tensorx, name)).parameters) & {"inplace"}
            wanted = list(inspect.signature(theirs).parameters)[1:]
            lacking[name] = set(wanted) - own - left_out - {"kwargs"}
    # PyTorch ignores this `eps`.
    assert {name: names for name, names in lacking.items() if names} == {"gumbel_softmax": {"eps"}}
    assert len(lacking) > 50
