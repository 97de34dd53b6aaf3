"""Calls on which libtorch alone gives a wrong value, writes half way, or ends the process."""

import math
import warnings

import numpy as np
import pytest
import tensorx as tx
from tensorx import call, ones, tensor, zeros

LOSSES = """mse_loss l1_loss smooth_l1_loss huber_loss soft_margin_loss kl_div binary_cross_entropy
    binary_cross_entropy_with_logits hinge_embedding_loss""".split()  # noqa: SIM905
SHAPES = [((4, 1), (4,)), ((4,), (3, 4)), ((3, 4), (4,)), ((), (4,)), ((1,), (2, 2)), ((4,), (4,))]


def frozen(array):
    array = np.array(array, np.float32)
    array.flags.writeable = False
    return tx.from_dlpack(array)


@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize("reduction", [0, 1, 2])
def test_a_broadcast_losss_gradient_is_its_slope(name, reduction):
    def loss(*operands):
        return call(name, *operands, reduction=reduction).sum()

    random, compared = np.random.default_rng(0), 0
    for shapes in SHAPES:
        values = [np.array(random.uniform(0.1, 0.9, shape)) for shape in shapes]
        for which in 0, 1:
            operands = [tensor(v, requires_grad=i == which) for i, v in enumerate(values)]
            try:
                loss(*operands).backward()
            except (ValueError, NotImplementedError):
                continue
            ends = [
                loss(*(tensor(np.array(v + step * (i == which))) for i, v in enumerate(values)))
                for step in (1e-6, -1e-6)
            ]
            slope = (ends[0].item() - ends[1].item()) / 2e-6
            assert operands[which].grad.sum().item() == pytest.approx(slope, abs=1e-6), shapes
            compared += 1
    assert compared >= 1


def test_the_typed_losses_broadcast_too():
    w, target = tensor(0.25, requires_grad=True), tensor([1.0, 2.0, 3.0, 4.0])
    tx.mse_loss(w * ones([4, 1]), target).backward()
    assert w.grad.item() == 2 * (0.25 - 2.5)


@pytest.mark.parametrize("shape", [(3, 2), (1, 2), (1,), ()])
def test_a_starting_gradient_of_another_shape_is_refused(shape):
    x = ones([2], requires_grad=True)
    with pytest.raises(ValueError, match="starting gradient has shape"):
        (2 * x).backward(ones(shape))
    with pytest.raises(ValueError, match="starting gradient has shape"):
        tx.gradients([2 * x], [x], [ones(shape)])
    assert x.grad is None


@pytest.mark.parametrize("suffix", ["", "_with_indices"])
@pytest.mark.parametrize("axes", [1, 2, 3])
def test_a_pooling_window_wholly_in_the_padding_has_no_gradient(axes, suffix):
    x = ones([3, 1] + [2] * axes, requires_grad=True)
    with pytest.raises(ValueError, match="misses all 2 elements"):
        call(f"max_pool{axes}d{suffix}", x, *([size] * axes for size in (2, 1, 1, 3)))


FUSED_SGD = dict(weight_decay=0.0, momentum=0.0, lr=1.0, dampening=0.0, nesterov=False)
BATCH = [[0.0, 1.0], [100.0, 5.0]]
WRITES = {
    "from_dlpack": lambda c: tx.from_dlpack(c).mul_(10),
    "from_buffer": lambda c: tx.from_buffer(c).mul_(10),
    "memoryview": lambda c: tx.from_buffer(memoryview(c)).mul_(10),
    "fused": lambda c: call(
        "_fused_sgd_", [c], [ones([2])], [], **FUSED_SGD, maximize=False, is_first_step=True
    ),
    "foreach": lambda c: call("_foreach_add_.Scalar", [c], 1),
    "composite out": lambda c: call("kron.out", tensor(5.0), c, out=c),
    "out": lambda c: call("add.out", c, c, out=c),
    "batch_norm": lambda c: tx.batch_norm(tensor(BATCH), None, None, c, ones([2]), True),
    "native_batch_norm": lambda c: call(
        "native_batch_norm", tensor(BATCH), None, None, zeros([2]), c, True, 0.1, 1e-5
    ),
    "instance_norm": lambda c: call(
        "instance_norm", tensor([BATCH]), None, None, c, ones([2]), True, 0.1, 1e-5, False
    ),
    "adam": lambda c: c.adam_step(ones([2]), zeros([2]), zeros([2]), 1.0, 0.9, 0.9, 1e-8, 0.0, 1),
}


@pytest.mark.parametrize("write", WRITES)
def test_autograd_notices_each_write_of_ours(write):
    x, saved = ones([2], requires_grad=True), tensor([2.0, 3.0])
    loss = (x * saved).sum()
    WRITES[write](saved)
    assert saved.tolist() != [2, 3]
    with pytest.raises(ValueError, match="modified by an inplace"):
        loss.backward()


def test_training_spoils_an_evaluations_graph_but_not_an_earlier_trainings():
    mean, var, x = zeros([2]), ones([2]), tensor(BATCH, requires_grad=True)
    evaluated = tx.batch_norm(x, None, None, mean, var, False)
    trained = [tx.batch_norm(x, None, None, mean, var, True) for _ in range(2)]
    (trained[0] + trained[1]).sum().backward()
    with pytest.raises(ValueError, match="modified by an inplace"):
        evaluated.sum().backward()


@pytest.mark.parametrize("step", [1, 2])
def test_statistics_move_once_for_a_read_only_input(step):
    mean = zeros([4 * step])[::step]
    tx.batch_norm(frozen(np.ones((2, 4, 7, 6))), ones([4]), zeros([4]), mean, ones([4]), True)
    assert mean.tolist() == pytest.approx([0.1] * 4)


@pytest.mark.parametrize("lazy", ["conj", "_neg_view"])
@pytest.mark.parametrize(
    "view",
    [
        lambda t: call("einsum", "ij->ji", [t]),
        lambda t: call("atleast_3d", t),
        lambda t: call("meshgrid", [t[0]])[0],
        lambda t: call("broadcast_tensors", [t, t])[0],
        lambda t: t.reshape([2]),
    ],
)
def test_a_write_through_a_composites_view_of_a_lazy_tensor_arrives(lazy, view):
    base = tensor([[1 + 1j, 2 + 2j]])
    view(call(lazy, base)).zero_()
    assert base.tolist() == [[0, 0]]


@pytest.mark.parametrize(
    "refused",
    [
        lambda a, b, c: tx.batch_norm(tensor(BATCH), c, zeros([2], dtype="float64"), a, b, True),
        lambda a, b, c: a.adam_step(ones([2]), b, c, 1e39, 0.9, 0.99, 1e-8, 0.1, 1),
        lambda a, b, c: a.adam_step(ones([2]), b, c, 1.0, 0.9, 0.99, 1e39, 0.1, 1),
        lambda a, b, c: a.adam_step(ones([2]), b, c, 1e30, 0.9, 0.99, 1e-8, 1e30, 1),
        lambda a, b, c: call("masked_scatter_", a, tensor([True, True]), zeros([1])),
        lambda a, b, c: call("bernoulli_.Tensor", a, tensor([0.0, 2.0])),
        lambda a, b, c: call("embedding_renorm_", a.reshape([2, 1]), tensor([0, 2]), 0.5, 2.0),
    ],
)
def test_a_refused_call_has_written_nothing(refused):
    tensors = [tensor([7.0, 7.0]) for _ in range(3)]
    with pytest.raises((ValueError, TypeError, IndexError)):
        refused(*tensors)
    assert [t.tolist() for t in tensors] == [[7, 7]] * 3


@pytest.mark.parametrize(
    "start, end, dtype, is_blurred",
    [
        (2**24 - 4, 2**24 + 1, "float32", False),
        (2**24, 2**24 + 4, "float32", True),
        (-(2**24) - 4, -(2**24), "float32", True),
        (0, 2049, "float16", False),
        (0, 2051, "float16", True),
        (0, 300, "bfloat16", True),
        (2**53, 2**53 + 4, "float64", True),
        (2**53, 2**53 + 4, "int64", False),
        (0, 256, "uint8", False),
        (0, 300, "uint8", True),
    ],
)
def test_arange_warns_just_when_its_dtype_cannot_tell_the_values_apart(
    start, end, dtype, is_blurred
):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        values = tx.arange(start, end, dtype=dtype).tolist()
    assert (len(set(values)) < end - start) == is_blurred
    assert ["cannot tell apart" in str(warning.message) for warning in caught] == [
        True
    ] * is_blurred


@pytest.mark.parametrize("index", [2**64 - 1, 2**63])
@pytest.mark.parametrize(
    "form",
    [int, np.uint64, lambda i: np.array([i], "uint64"), lambda i: tensor([i], dtype="uint64")],
)
def test_an_unsigned_index_does_not_wrap(form, index):
    x = zeros([3])
    with pytest.raises((IndexError, OverflowError)):
        x[form(index)]
    with pytest.raises((IndexError, OverflowError)):
        x[form(index)] = 1
    assert x.tolist() == [0, 0, 0]


def test_attention_with_no_heads_is_empty():
    query = ones([2, 0, 3, 4])
    assert tx.scaled_dot_product_attention(query, query, query).shape == (2, 0, 3, 4)


@pytest.mark.parametrize("name", ["median", "nanmedian"])
def test_a_median_along_an_expanded_dim_is_the_repeated_value(name):
    assert getattr(tensor([1.0, 2.0]).expand([3, 2]), name)(0).values.tolist() == [1, 2]


def test_the_loss_of_no_samples_is_that_of_an_empty_sum():
    scores, classes = zeros([0, 5]), zeros([0, 5], dtype="int64")
    assert scores.multilabel_margin_loss(classes, reduction="sum").item() == 0
    assert math.isnan(scores.multilabel_margin_loss(classes).item())


@pytest.mark.parametrize(
    "work",
    [
        lambda x: (x * 1).logical_and_(x),
        lambda x: (x * 1).logical_not_(),
        lambda x: call("rrelu_with_noise_functional", x, zeros([3, 1, 2]), training=True),
        lambda x: x.ctc_loss(tensor([[0]]), [3], [1]),
    ],
)
def test_a_call_whose_gradient_would_be_wrong_runs_only_without_one(work):
    work(ones([3, 1, 2]))
    with pytest.raises((ValueError, NotImplementedError), match="gradient"):
        work(ones([3, 1, 2], requires_grad=True))


def test_dropout_with_no_flag_scales_its_gradient_as_its_values():
    x = ones([64], requires_grad=True)
    y, _ = call("native_dropout", x, 0.5, None)
    y.sum().backward()
    assert x.grad.tolist() == y.tolist()


def test_the_unused_half_of_a_cholesky_factor_does_not_reach_its_gradient():
    factor = tensor([[2.0, 99.0], [1.0, 1.0]], requires_grad=True)
    factor.cholesky_inverse()[1, 1].backward()
    # That element is 1 / factor[1, 1] ** 2.
    assert np.tril(factor.grad.tolist()) == pytest.approx(np.array([[0, 0], [0, -2]]), abs=1e-5)


def test_a_sparse_tensor_may_be_built_from_another_ones_read_only_indices():
    first = tx.eye(2).to_sparse()
    second = tx.sparse_coo_tensor(first.indices(), tensor([3.0, 4.0]), [2, 2])
    assert second.to_dense().tolist() == [[3, 0], [0, 4]]


@pytest.mark.filterwarnings("ignore:Sparse")
def test_reading_a_sparse_tensor_is_not_taken_for_a_write():
    values = tensor([1.0, 2.0], requires_grad=True)
    matrix = tx.sparse_csr_tensor(tensor([0, 1, 2]), tensor([1, 0]), values, [2, 2])
    assert matrix.detach().to_dense().tolist() == [[0, 1], [2, 0]]
    assert tx.gradients([matrix], [values], [ones([2, 2])])[0].tolist() == [1, 1]


@pytest.mark.parametrize(
    "crash",
    [
        lambda: call("linalg_eigvals", ones([3, 3]) * math.nan),
        lambda: call("ctc_loss.IntList", ones([3, 1, 4]), tensor([[10**8]]), [3], [1]),
        lambda: call("segment_reduce", ones([3]), "sum", offsets=tensor([0, 10**8])),
        lambda: call("embedding_bag", ones([3, 3]), tensor([0, 1]), zeros([0], dtype="int64")),
        lambda: call("fbgemm_linear_quantize_weight", ones([2, 2, 0, 23])),
        lambda: call("embedding_bag", ones([3, 3]), tensor([0, 1]), tensor([0]), mode=4),
        lambda: call("native_channel_shuffle", ones([3, 1]), 2),
        lambda: call("reflection_pad3d.out", ones([1, 3, 3, 3]), [], out=ones([1])),
        lambda: call("slow_conv3d", ones([3, 3]), ones([3, 3]), [3, 1, 1], None, []),
        lambda: call("rrelu_with_noise", ones([4]), ones([8])[::2], training=True),
        lambda: ones([2]).repeat_interleave(tensor([10**8, 1 - 10**8]), 0, output_size=1),
        lambda: ones([4]).repeat_interleave(tensor([2**62]), 0),
        lambda: ones([2, 2]).repeat_interleave(tensor([2**62])),
        lambda: call("repeat_interleave.Tensor", tensor([2**62] * 4 + [1])),
        lambda: call("split_with_sizes", ones([1]), [2**62] * 4 + [1]),
        lambda: call("split.sizes", ones([1]), [2**62] * 4 + [1]),
        lambda: tx.pixel_shuffle(ones([0, 9, 2, 2]), 2**63 - 1),
        lambda: tx.lu_unpack(ones([1, 5]), zeros([0], dtype="int32")),
    ],
)
def test_what_a_kernel_would_crash_on_is_refused(crash):
    with pytest.raises((ValueError, IndexError), match="argument `"):
        crash()


@pytest.mark.parametrize(
    "error, mistake",
    [
        (IndexError, lambda f, i: f.index_select(1, tensor([9]))),
        (IndexError, lambda f, i: f.index_select(1, tensor([-1]))),
        (IndexError, lambda f, i: f.gather(1, tensor([[9]]))),
        (IndexError, lambda f, i: call("one_hot", i, 2)),
        (IndexError, lambda f, i: call("take", f, tensor([15]))),
        (TypeError, lambda f, i: i * i.to("uint64")),
        (TypeError, lambda f, i: f * f.to("float8_e4m3fn")),
        (TypeError, lambda f, i: tx.kl_div_loss(i, i)),
        (TypeError, lambda f, i: call("allclose", f, f.to("float64"))),
        (TypeError, lambda f, i: call("masked_select", f, f)),
        (TypeError, lambda f, i: call("one_hot", f)),
        (TypeError, lambda f, i: call("prelu", f, ones([1], dtype="float64"))),
        (TypeError, lambda f, i: tx.conv1d(f[None], ones([1, 3, 1], dtype="float64"))),
        (ValueError, lambda f, i: f.expand([2, 2])),
        (ValueError, lambda f, i: f @ f),
        (ValueError, lambda f, i: i.to("int8").fill_(1000)),
    ],
)
def test_a_mistake_has_the_status_that_the_manual_gives_it(error, mistake):
    with pytest.raises(Exception) as caught:  # noqa: B017, PT011
        mistake(ones([3, 5]), tensor([1, 2]))
    assert caught.type is error, caught.value


@pytest.mark.parametrize(
    "text", ["dtype", "out of memory", "x out of range", "CUDA error", "Float", "is not resizable"]
)
def test_a_users_text_in_a_message_does_not_choose_its_status(text):
    x = ones([2, 2])
    for mistake in (
        lambda: call("gelu", x, approximate=text),
        lambda: call("div.Tensor_mode", x, x, rounding_mode=text),
        lambda: call("linalg_qr", x, text),
        lambda: call("fft_fft", x, norm=text),
        lambda: call(text, x),
    ):
        with pytest.raises(Exception) as caught:  # noqa: B017, PT011
            mistake()
        assert caught.type is ValueError, caught.value
