"""Each optimizer beside torch.optim's, and what it refuses."""

import subprocess
import sys

import numpy as np
import pytest
import tensorx as tx
import torch
from training_pairs import arrays, assert_close, closure_for, leaves, loss_of, values_of

CASES = [
    ("SGD", {}),
    ("SGD", {"lr": 0.01, "momentum": 0.9, "dampening": 0.3, "weight_decay": 0.1}),
    ("SGD", {"lr": 0.01, "momentum": 0.8, "nesterov": True, "maximize": True}),
    ("Adam", {}),
    ("Adam", {"lr": 0.02, "betas": (0.4, 0.9), "eps": 1e-3, "weight_decay": 0.1, "amsgrad": True}),
    ("Adam", {"weight_decay": 0.3, "decoupled_weight_decay": True, "maximize": True}),
    ("AdamW", {}),
    ("AdamW", {"lr": 0.02, "weight_decay": 0.2, "amsgrad": True}),
    ("LBFGS", {"lr": 0.02, "max_iter": 2, "max_eval": 5, "history_size": 3}),
    ("LBFGS", {"line_search_fn": "strong_wolfe", "max_iter": 1, "max_eval": 26, "lr": 30}),
    ("LBFGS", {"line_search_fn": "strong_wolfe", "max_iter": 2, "max_eval": 60, "lr": 0.01}),
    ("LBFGS", {"line_search_fn": "strong_wolfe", "max_eval": 500}),
]


@pytest.mark.parametrize(("kind", "options"), CASES, ids=str)
def test_it_follows_torch_optim_for_100_steps_across_a_resume(kind, options, tmp_path):
    # A line search magnifies rounding, so there both sides must add in the same order.
    memory = [array.copy() if "line_search_fn" in options else array for array in arrays()]
    ours, theirs = leaves(memory)
    own, peer = getattr(tx, kind)(ours, **options), getattr(torch.optim, kind)(theirs, **options)
    sign = -1 if options.get("maximize") else 1
    for step in range(100):
        if step in (3, 50):
            tx.save_safetensors(tmp_path / "state", own.state_dict())
            own = getattr(tx, kind)(ours)
            own.load_state_dict(tx.load_safetensors(tmp_path / "state"))
        loss = own.step(closure_for(own, ours, sign))
        expected = peer.step(closure_for(peer, theirs, sign))
        assert_close([loss, *ours], [expected, *theirs])
    assert_close([tx.from_dlpack(array) for array in memory], theirs)


@pytest.mark.parametrize("kind", ["SGD", "Adam", "AdamW", "LBFGS"])
def test_the_defaults_are_torch_optims(kind):
    ours, theirs = leaves(arrays())
    own, peer = getattr(tx, kind)(ours), getattr(torch.optim, kind)(theirs)
    shared = own.param_groups[0].keys() & peer.param_groups[0].keys() - {"params"}
    assert len(shared) >= 6
    assert all(own.param_groups[0][name] == peer.param_groups[0][name] for name in shared)


@pytest.mark.parametrize(("kind", "options"), [("SGD", {"momentum": 0.5}), ("AdamW", {})])
@pytest.mark.parametrize(
    ("dtype", "tolerance"),
    [("float32", 1e-5), ("complex128", 1e-9), ("bfloat16", 0.05), ("float16", 0.01)],
)
def test_other_dtypes(kind, options, dtype, tolerance):
    torch.manual_seed(0)
    theirs = torch.randn(100, dtype=getattr(torch, dtype), requires_grad=True)
    ours = tx.from_dlpack(theirs.detach().clone())
    own = getattr(tx, kind)([ours], lr=0.2, **options)
    peer = getattr(torch.optim, kind)([theirs], lr=0.2, **options)
    for _ in range(3):
        theirs.grad = torch.rand_like(theirs) + 1
        ours.grad = tx.from_dlpack(theirs.grad.clone()).to_read_only()
        own.step(), peer.step()
    assert_close([ours], [theirs], tolerance)


@pytest.mark.parametrize("capturable", [False, True])
def test_groups_rates_and_a_parameter_that_is_sometimes_without_a_gradient(capturable):
    ours, theirs = leaves(arrays())

    def groups(params):
        return [{"params": params[:2], "name": "first"}, {"params": params[2:], "lr": 0.1}]

    own, peer = tx.Adam(groups(ours), capturable=capturable), torch.optim.Adam(groups(theirs))
    for step in range(12):
        for optimizer, params in (own, ours), (peer, theirs):
            optimizer.zero_grad(set_to_none=step % 2 == 0)
            loss_of(params[: 3 if step % 4 < 2 else 4]).backward()
            optimizer.param_groups[1]["lr"] *= 0.9
            optimizer.step()
    assert_close(ours, theirs)
    assert own.param_groups[0]["name"] == "first"


def test_a_sparse_gradient_counts_as_its_dense_form():
    table = tx.ones([4, 2]).requires_grad_()
    table.grad = tx.tensor([[0.0, 0], [1, 2], [0, 0], [0, 0]]).to_sparse()
    tx.SGD([table], lr=1).step()
    assert table.tolist() == [[1, 1], [0, -1], [1, 1], [1, 1]]
    assert float(tx.clip_grad_norm_(table, 1.5, 1)) == 3
    assert table.grad.to_dense()[1].tolist() == pytest.approx([0.5, 1])


def test_a_step_is_a_write_that_a_pending_backward_pass_notices():
    x = tx.ones([2]).requires_grad_()
    x.grad, loss = tx.ones([2]), (x * x).sum()
    tx.Adam([x]).step()
    with pytest.raises(Exception, match="modified by an inplace"):
        loss.backward()


@pytest.mark.parametrize("order", [2, 1, float("inf")])
@pytest.mark.parametrize("most", [0.5, 1e4])
def test_clipping(order, most):
    ours, theirs = leaves([*arrays(), np.ones(3, np.float32), np.ones(2)])
    loss_of(ours[:-1]).backward(), loss_of(theirs[:-1]).backward()
    norms = (
        tx.clip_grad_norm_(ours, most, order),
        torch.nn.utils.clip_grad_norm_(theirs, most, order),
    )
    tx.clip_grad_value_(ours, most / 20), torch.nn.utils.clip_grad_value_(theirs, most / 20)
    assert_close(
        [norms[0], *(p.grad for p in ours[:-1])], [norms[1], *(p.grad for p in theirs[:-1])]
    )


def test_a_lazily_conjugated_gradient_is_clipped_and_unscaled():
    z, scaler = tx.tensor([1j]).requires_grad_(), tx.GradScaler(init_scale=2)
    weight = tx.tensor([3 + 4j], dtype=z.dtype)
    (z.conj() * weight).backward(tx.ones_like(z))
    assert tx.clip_grad_norm_([z], 2.5).item() == 5
    assert z.grad.tolist() == pytest.approx([1.5 + 2j])
    z.grad = None
    (z.conj() * weight).backward(tx.ones_like(z))
    scaler.unscale_(tx.SGD([z]))
    assert z.grad.tolist() == [1.5 + 2j]


def test_clipping_refuses_before_it_writes():
    x = tx.ones([2])
    x.grad = tx.tensor([4.0, float("inf")])
    for params, most, words in (
        ([x], 1, "norm is inf"),
        ([x], -1, "at least 0"),
        ([x, x], 1, "repeats"),
    ):
        with pytest.raises(ValueError, match=words):
            tx.clip_grad_norm_(params, most, error_if_nonfinite=True)
    assert x.grad.tolist() == [4, float("inf")]


@pytest.mark.parametrize("kind", [tx.SGD, tx.Adam, tx.AdamW, tx.LBFGS])
@pytest.mark.parametrize("rate", [-1, float("nan"), float("inf")])
def test_a_bad_rate_is_refused(kind, rate):
    with pytest.raises(ValueError, match="`lr` must be finite and at least 0"):
        kind([tx.ones([1])], lr=rate)
    group = kind([tx.ones([1])], lr=0.5).param_groups[0]
    with pytest.raises(ValueError, match="`lr`"):
        group["lr"] = rate
    assert group["lr"] == 0.5


def test_bad_parameters_are_refused_by_position():
    good, memory = tx.ones([2]), np.ones((4, 4))
    shared = tx.from_dlpack(memory[:, :2])
    optimizer = tx.SGD([good, shared])
    for bad, words in [
        (tx.ones([2]).to_read_only(), "read-only"),
        (tx.ones([2]).long(), "int64"),
        (good, "repeats parameter 0"),
        (tx.from_dlpack(memory[1:, 1]), "repeats elements"),
        (tx.ones([1]).expand([3]), "share one element"),
        (tx.from_dlpack(np.ones(3)[::-1]), "negative strides"),
        (tx.ones([2]).requires_grad_() * 2, "leaf"),
    ]:
        with pytest.raises(Exception, match=f"parameter 2.*{words}"):
            optimizer.add_param_group({"params": [bad]})
    optimizer.add_param_group({"params": [tx.from_dlpack(memory[:, 2:])]})
    assert len(optimizer.param_groups) == 2
    with pytest.raises(ValueError, match="nesterov"):
        tx.SGD([good], nesterov=True)
    with pytest.raises(ValueError, match="needs a closure"):
        tx.LBFGS([good]).step()
    with pytest.raises(TypeError, match="only a base class"):
        tx.Optimizer([good])


@pytest.mark.parametrize(
    ("kind", "options", "good_calls"),
    [
        ("Adam", {}, 0),
        ("LBFGS", {"lr": 0.01}, 3),
        ("LBFGS", {"line_search_fn": "strong_wolfe", "max_iter": 4}, 2),
    ],
)
def test_a_closure_that_fails_leaves_everything_as_it_was(kind, options, good_calls):
    ours, _ = leaves(arrays())
    optimizer = getattr(tx, kind)(ours, **options)
    closure = closure_for(optimizer, ours)
    optimizer.step(closure)
    before = values_of(enumerate(ours)), values_of(optimizer.state_dict())
    calls = iter(range(good_calls))
    with pytest.raises(StopIteration):
        optimizer.step(lambda: (closure(), next(calls))[0])
    with pytest.raises(ValueError, match="middle of a step"):
        optimizer.step(lambda: optimizer.step(closure))
    assert (values_of(enumerate(ours)), values_of(optimizer.state_dict())) == before


def test_memory_is_flat_over_10000_steps():
    x = tx.ones([256]).requires_grad_()
    optimizer = tx.AdamW([x])
    for step in range(10_500):
        if step == 500:
            before = tx.rss_kb(), tx.live_tensor_count()
        optimizer.zero_grad()
        with x.register_hook(lambda grad: None):
            x.sum().backward()
        optimizer.step()
    assert tx.rss_kb() - before[0] < 512 and tx.live_tensor_count() <= before[1]


def test_a_capturable_rate_beyond_float32_is_refused_before_anything_changes():
    a, b = tx.ones([1]), tx.ones([1])
    a.grad, b.grad = tx.ones([1]), tx.ones([1])
    optimizer = tx.Adam([{"params": [a]}, {"params": [b], "capturable": True}])
    optimizer.step()
    with pytest.raises(ValueError, match="must fit float32"):
        optimizer.add_param_group({"params": [tx.ones([1])], "capturable": True, "lr": 1e39})
    state, before = optimizer.state_dict(), values_of(optimizer.state_dict())
    for group in 0, 1:
        state[f"param_groups.{group}.lr"] = tx.tensor(1e39, dtype="float64")
    with pytest.raises(ValueError, match="must fit float32"):
        optimizer.load_state_dict(state)
    assert values_of(optimizer.state_dict()) == before


FORK_DURING_STEPS = """
import os, signal, threading, time
import tensorx as tx

x, done = tx.ones([2_000_000])[::2], threading.Event()
x.grad = tx.ones([1_000_000])
optimizer = tx.Adam([x])
optimizer.step()

def train():
    while not done.is_set():
        optimizer.step()

threading.Thread(target=train).start()
status = 0
for _ in range(10):
    time.sleep(0.02)
    if os.fork() == 0:
        signal.alarm(30)
        optimizer.state_dict(), optimizer.step(), optimizer.zero_grad()
        os._exit(0)
    if status := os.wait()[1]:
        break
done.set()
print(status)
"""


def test_a_child_forked_during_another_threads_step_can_use_the_optimizer():
    run = subprocess.run([sys.executable, "-c", FORK_DURING_STEPS], capture_output=True, text=True)
    assert run.stdout == "0\n", run.stderr


def test_a_new_group_takes_the_defaults_of_that_moment():
    def rates(library, optimizers):
        first, second = (library.ones(1).requires_grad_() for _ in range(2))
        optimizer = optimizers.SGD([first], lr=0.1)
        optimizer.defaults["lr"] = 0.5
        optimizer.add_param_group({"params": [second]})
        return [group["lr"] for group in optimizer.param_groups]

    assert rates(tx, tx) == rates(torch, torch.optim) == [0.1, 0.5]


def test_a_lone_group_must_be_in_a_list():
    leaf = tx.ones(1).requires_grad_()
    with pytest.raises(TypeError, match="put it in a list"):
        tx.SGD({"params": [leaf], "lr": 0.1})
    assert len(tx.SGD({"params": leaf}).param_groups) == 1
