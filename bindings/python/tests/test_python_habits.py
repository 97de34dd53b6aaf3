"""What a user of PyTorch or NumPy types from habit, and the forms that one name has."""

import pickle
import re

import numpy as np
import pytest
import tensorx as tx
import torch
from python_checks import assert_same, ours

# Each is run once with PyTorch as `m`, and once with tensorx.
EXPRESSIONS = """
x.float(); x.double(); x.half(); x.long(); x.int(); x.bool(); x.cfloat(); x.type(m.float64); x.cpu()
x.type_as(i); x[0].t(); x[0].H; x.mH; x.cfloat().real; x.cfloat().imag; x.data; x.adjoint()
x.sum(axis=1); x.mean(axis=(0, 1), keepdims=True); x.var(axis=0); x.max(axis=1).values
m.cat([x, x], axis=1); m.concat([x, x], 2); x.argmax(axis=0); x.cumsum(axis=1); x.amax((0, 1))
x.add(1); x.add(other=1); x.mul(other=2); m.pow(2, x); m.sub(1, x); x.eq(x); i.ne(1); i.fmod(2)
x.clamp_(0, 1); x.clip(max=0); x.clamp(y); x.clamp(-y, y); x.clamp_(min=y); x.abs_().sqrt_()
x.masked_fill_(x > 0, 2); x.fill_(y[0]); x.lerp(y, 0.5); x.lerp_(y, y); x.addcmul_(x, y, value=2)
m.where(x > 0, x, 0); m.where(x > 0, 1, x); m.where(x > 0, 1.0, 0.0); x.where(x > 0, y)
m.where(x > 0); x.nonzero(as_tuple=True); x.split(2, -1); x.split([1, 3], dim=2); x.unbind(1)
x.view(m.int32); x.view(size=(4, 6)); x.new_zeros(2, 3); x.new_ones((2,), dtype=m.int8)
x.new_full((2,), 3); x.new_tensor([1, 2]); m.zeros(size=(2, 3)); m.eye(2, 3); m.full_like(i, 7)
m.rand_like(x); x.tile(2, 1); x.normal_(); x.uniform_(-1, 1); x.bernoulli_(0.3)
x.abs()[0].multinomial(2); m.normal(0.0, 1.0, (2, 3)); m.linalg.norm(x); m.linalg.norm(x, dim=-1)
m.linalg.norm(x[0], "fro"); x.norm("fro"); x[0].norm("nuc"); m.linalg.svd(x).S
m.linalg.qr(x[0], mode="r").R; x[0, :, :3].inverse(); x[0, :, :3].det(); m.fft.rfft(x, norm="ortho")
m.fft.fftfreq(5); m.special.erf(x); m.special.gammaln(x); x.round(decimals=1)
x.sort(stable=True, dim=0).indices; x.argsort(descending=True); i.unique()
i.unique(return_counts=True); x.median(); x.median(1).indices; x.quantile(0.3, dim=1)
m.var_mean(x, 1); m.std_mean(x, False); x.swapaxes(0, 2); x.movedim(0, -1); x.roll(1, 0)
x.repeat_interleave(2, dim=1); x.softmax(0, m.float64)
x.contiguous(memory_format=torch.contiguous_format)
x[None].clone(memory_format=torch.channels_last); x.to(m.float64, non_blocking=True)
m.tensordot(x, x, ([0, 2], [0, 2])); m.meshgrid(y, y, indexing="xy"); y.scatter_(0, i, 5.0)
y.index_add_(0, i, y[:3].clone(), alpha=2); y.index_put_((i,), y[0].clone(), True)
f.pad(x, (1, 1), "reflect"); f.pad(x, (1, 0), value=2); f.gelu(x, approximate="tanh")
f.normalize(x); f.cross_entropy(x[0], i, reduction="sum"); f.one_hot(i, 5)
f.interpolate(x, scale_factor=2); f.conv1d(x, x, padding="same")
f.max_pool2d(x, 2, return_indices=True); f.embedding(i, x[0], padding_idx=0)
x.absolute_(); x.multiply_(2); x.divide_(y); x.arctan_(); x.cumsum_(1); x[0].fill_diagonal_(7)
m.atleast_2d(y, i); x.to(m.double, False, True); x.to("cpu", m.half, True); x.to(m.long)
m.arange(i.max(), dtype=m.long); m.full((2,), y[0]); m.linspace(y[0], y[1], 3); x.max(i[0])
x.add(y, alpha=y[0]); x.split(i[0], 2); x.tensor_split(i[0]); x.clamp_min_(y); x.clamp(max=y[0])
m.special.expit(x); m.special.softmax(x, 1); m.special.polygamma(1, y); m.special.psi(y)
m.hamming_window(5); m.kaiser_window(5, False, 3.0); m.poisson(x.abs()); f.dropout2d(x[None])
f.softsign(x); f.tanhshrink(x); f.softmin(x, 1); f.gumbel_softmax(x, 0.5, dim=1)
f.gumbel_softmax(x, hard=True); f.affine_grid(x[:, :2, :3], (2, 1, 3, 4), True)
m.full(size=(2,), fill_value=0.5)
f.fold(x.mT, (2, 4), 2); f.mse_loss(x, -x, weight=x.abs()); f.l1_loss(y, -y, weight=y.abs())
f.mse_loss(y, -y, reduction="none", weight=y); f.l1_loss(y, -y, reduction="sum", weight=y)
m.randint(0, 5, size=(3,)); m.randint(5, size=(3,)); m.randint(high=5, size=(3,)); m.arange(end=4.0)
f.adaptive_avg_pool2d(x, (None, 2)); f.adaptive_max_pool2d(x, [2, None], return_indices=True)
f.adaptive_max_pool2d(x, (2, None)); f.adaptive_avg_pool3d(x[None], (None, 2, None))
x.random_(); x.random_(5); x.random_(3, 9); x.bernoulli_(x.sigmoid()); x.eq_(x.abs()); i.ne_(2)
x[..., :3].clone().baddbmm_(x, x.mT, alpha=2); x[0, :, :3].clone().addbmm_(x, x.mT, beta=0)
y.scatter_(0, i, value=5.0); m.bmm(x, mat2=x.mT); m.normal(mean=x, std=2.0)
m.dropout(x, 0.5, train=True)
m.split(x, split_size_or_sections=2, dim=2); x.split(split_size=[1, 3], dim=2); x.to(m.cdouble)
m.as_tensor([1, 2]); m.as_tensor(x, dtype=m.short)
m.as_tensor(x.numpy()); m.from_numpy(i.numpy())
m.randn(3, generator=m.Generator()); m.randn(3, generator=m.Generator().manual_seed(5))
"""


def evaluate(expression, m, f, convert):
    torch.manual_seed(0)
    x, y, i = map(convert, (torch.randn(2, 3, 4), torch.randn(4), torch.tensor([2, 0, 2])))
    return eval(expression, {"m": m, "f": f, "x": x, "y": y, "i": i, "torch": torch})


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("expression", re.split("; |\n", EXPRESSIONS.strip()))
def test_an_expression_means_what_it_means_in_pytorch(expression):
    expected = evaluate(expression, torch, torch.nn.functional, lambda t: t)
    assert_same(evaluate(expression, tx, tx, ours), expected)


@pytest.mark.parametrize(
    "expression",
    """x.stride(); x.stride(-1); x.nelement(); x.ndimension(); x.element_size(); x.nbytes; x.is_cuda
    x.is_cpu; x.is_sparse; x.is_floating_point(); i.is_floating_point(); x.is_complex()
    x.numpy().tolist(); x.allclose(x + 1e-9); x.float() is x; x.get_device()
    i.is_signed(); i.byte().is_signed()""".replace("\n    ", "; ").split("; "),
)
def test_a_question_has_pytorchs_answer(expression):
    assert evaluate(expression, tx, tx, ours) == evaluate(expression, torch, torch, lambda t: t)


@pytest.mark.parametrize(
    "expression",
    """np.prod(a); np.max(a); np.min(a, axis=0); np.size(a); np.size(a, 1); np.shape(a)
    np.sum(a, 1)
    np.mean(a); np.var(a); np.std(a, axis=0); np.argmax(a); np.cumsum(a); np.transpose(a); np.all(a)
    np.sort(a); np.repeat(a, 2); np.round(a / 7, 1); np.clip(a, 2, 4); np.concatenate([a, a])
    np.take(a, [1]); np.nonzero(a); np.median(a); np.linalg.norm(a)""".replace(
        "\n    ", "; "
    ).split("; "),
)
def test_numpys_function_gives_numpys_answer(expression):
    array = np.array([[3.0, 1, 4], [1, 5, 9]])
    actual, expected = (eval(expression, {"np": np, "a": a}) for a in (tx.tensor(array), array))
    assert type(actual) is type(expected)
    np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("inplace", [False, True])
@pytest.mark.parametrize(
    "call",
    """relu(x, flag); relu(x, inplace=flag); silu(x, flag); elu(x, 2.0, flag); celu(x, inplace=flag)
    selu(x, flag); relu6(x, flag); leaky_relu(x, 0.2, flag); rrelu(x, inplace=flag); mish(x, flag)
    hardtanh(x, 0, 1, flag); hardsigmoid(x, flag); hardswish(x, flag); threshold(x, 0, 7, flag)
    dropout(x, 0.5, True, flag); dropout2d(x[None], inplace=flag)
    alpha_dropout(x, 0.5, True, flag); feature_alpha_dropout(x, 0.5, True, flag)""".replace(
        "\n    ", "; "
    ).split("; "),
)
def test_inplace_writes_the_input_as_in_pytorch(call, inplace):
    expression = f"(lambda flag: (f.{call}, x))({inplace})"
    expected = evaluate(expression, torch, torch.nn.functional, lambda t: t)
    assert_same(evaluate(expression, tx, tx, ours), expected)


def test_as_tensor_shares_an_array_and_keeps_a_graph():
    array, w = np.zeros(2), tx.ones(2, requires_grad=True)
    tx.as_tensor(array).add_(1)
    tx.from_numpy(array).add_(2)
    tx.as_tensor(w, tx.float64).sum().backward()
    assert (array.tolist(), w.grad.tolist()) == ([3, 3], [1, 1])
    assert tx.as_tensor(w) is w and tx.is_tensor(w) and not tx.is_tensor(array)


@pytest.mark.parametrize("module", ["fft", "linalg", "special"])
def test_a_dotted_module_has_only_pytorchs_names(module):
    names = [name for name in dir(getattr(tx, module)) if not name.startswith("_")]
    assert len(names) > 20
    assert [name for name in names if not hasattr(getattr(torch, module), name)] == []


def test_numpy_neither_writes_to_a_tensor_nor_drops_its_gradient():
    t, w = tx.zeros(2), tx.ones(2, requires_grad=True)
    for write in (lambda: np.copyto(t, 1), lambda: np.cumsum([1, 1], out=t)):
        with pytest.raises(TypeError, match="cannot write"):
            write()
    with pytest.raises(TypeError, match="gradient"):
        np.sum(w)
    with pytest.raises(RuntimeError, match="gradient"):
        w.numpy()
    assert (t.tolist(), np.size(w), w.numpy(force=True).tolist()) == ([0, 0], 2, [1, 1])


def test_dotted_names_can_be_imported_and_results_pickled():
    from tensorx.linalg import eigh

    result = pickle.loads(pickle.dumps(eigh(tx.eye(2))))
    assert result.eigenvalues.tolist() == [1, 1]
    assert pickle.loads(pickle.dumps(tx.zeros)) is tx.zeros


@pytest.mark.parametrize(
    ("expression", "error", "words"),
    [
        ("x.fft_fft(norm='unit')", ValueError, "`norm`.*ortho"),
        ("x.fft_fft(norm=9)", ValueError, "`norm`.*2 .ortho"),
        ("x.linalg_pinv(1e-3)", TypeError, "too many"),
        ("x.sum(0, dim=1)", TypeError, "`dim` is given twice"),
        ("x.sum(dims=1)", TypeError, "no argument `dims`"),
        ("x.relu(True, inplace=True)", TypeError, "`inplace` is given twice"),
        ("x.relu(inplace='yes')", TypeError, "`inplace`: expected a bool"),
        ("x.exp(inplace=True)", TypeError, "no argument `inplace`"),
        ("x.to_read_only().relu(True)", ValueError, "read-only"),
        ("x.to_read_only().hardtanh_()", ValueError, "read-only"),
        ("x.hardtanh(1, 0, True)", ValueError, "`min_val` is above"),
        ("x[None].adaptive_avg_pool2d([None])", TypeError, "`output_size`"),
        ("tx.randint(0, 5)", TypeError, "`shape` or `size`"),
        ("tx.randint(0, 5, (1,), size=(1,))", TypeError, "`shape` or `size`"),
        ("tx.arange()", TypeError, "`end` is missing"),
        ("x.kthvalue()", TypeError, "`k` is missing"),
        ("x.trapezoid(x, dx=2)", ValueError, "`dx`, `x`"),
        ("x.to_read_only().exp_()", ValueError, "read-only"),
        ("x.binary_cross_entropy(x[0])", ValueError, "`target` has shape"),
        ("x.index_put(x, x)", TypeError, "`indices`"),
        ("x.add(x, alpha=x.sum().requires_grad_())", TypeError, "`alpha`.*gradient"),
        ("x.add(x, alpha=x)", TypeError, "`alpha`: expected a number"),
        ("x[None].affine_grid((2, 1, 3, 3))", ValueError, r"shape \[2, 2, 3\]"),
        ("x.mse_loss(x, weight=x[0])", ValueError, "`weight` has shape"),
    ],
)
def test_bad_input_names_its_cause(expression, error, words):
    with pytest.raises(error, match=words):
        eval(expression, {"tx": tx, "x": tx.ones(2, 3)})


@pytest.mark.parametrize("large", [2**64 - 1, 2**63])
def test_an_unsigned_index_does_not_wrap(large):
    t = tx.arange(3)
    for index in (np.array([large], "uint64"), np.array(large, "uint64"), np.uint64(large)):
        with pytest.raises(IndexError, match=str(large)):
            t[index]
        with pytest.raises(IndexError, match=str(large)):
            t[index] = 7
    assert t[np.array([2, 0], "uint64")].tolist() == [2, 0]


def test_an_operator_with_a_long_list_runs_once():
    def nodes_made_by(pieces):
        before = torch.autograd._get_sequence_nr()
        assert len(tx.ones(1000, requires_grad=True).chunk(pieces)) == pieces
        return torch.autograd._get_sequence_nr() - before

    assert nodes_made_by(1000) == nodes_made_by(2) > 0


def test_clamp_takes_a_tensor_for_one_bound_and_a_number_for_the_other():
    x, bound = tx.tensor([-3.0, 0, 3]), tx.tensor([-1.0, -1, 2])
    assert x.clamp(bound, 2.5).tolist() == [-1, 0, 2.5]
    assert x.clamp(-2, bound).tolist() == [-2, -1, 2]


def test_a_step_can_be_taken_through_data():
    w = tx.ones(2, requires_grad=True)
    w.square().sum().backward()
    w.data -= 0.25 * w.grad
    with pytest.raises(ValueError, match="copy_"):
        w.data = tx.zeros(2)
    assert (w.tolist(), w.is_leaf) == ([0.5, 0.5], True)


def test_a_star_import_leaves_pythons_numbers_alone():
    names = {}
    exec("from tensorx import *", names)
    assert {"float", "int", "complex"}.isdisjoint(names) and "double" in names


def test_numpy_makes_a_copy_only_if_forced():
    conjugate = tx.tensor([1 + 2j]).conj()
    with pytest.raises(BufferError, match="force=True"):
        conjugate.numpy()
    assert conjugate.numpy(force=True).tolist() == [1 - 2j]


def test_out_is_refused_with_the_way_out():
    x = tx.ones(2)
    with pytest.raises(TypeError, match="no argument `out`; use an in-place operator"):
        tx.add(x, x, out=x)
