"""Autocast and loss scaling, beside PyTorch's."""

import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorx as tx
import torch
from training_pairs import arrays, assert_close, leaves


def product_dtype():
    return (tx.ones([2, 2]) @ tx.ones([2, 2])).dtype


def test_autocast_is_a_scope_of_one_thread_and_one_device_type():
    with tx.autocast("cpu", "bfloat16"), ThreadPoolExecutor(1) as other:
        assert (product_dtype(), other.submit(product_dtype).result()) == ("bfloat16", "float32")
        assert (torch.ones(2, 2) @ torch.ones(2, 2)).dtype == torch.float32
        with tx.autocast("cpu", enabled=False):
            assert product_dtype() == "float32"
        with pytest.raises(TypeError, match="float16 or bfloat16"), tx.autocast("cpu", "float64"):
            pass
        assert tx.autocast_dtype("cpu") == "bfloat16"
    with torch.autocast("cpu"), tx.autocast("cuda"):
        assert (product_dtype(), tx.autocast_dtype("cuda")) == ("float32", "float16")
    assert tx.autocast_dtype("cuda") is None


@pytest.mark.parametrize(
    ("kind", "options"), [("SGD", {"momentum": 0.9, "dampening": 0.5}), ("AdamW", {})]
)
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_scaled_training_follows_pytorch_through_overflows(kind, options, dtype):
    settings = {"init_scale": 2.0**22, "growth_interval": 2, "backoff_factor": 0.25}
    ours, theirs = leaves(arrays(np.float32)[:2])
    own = [tx, ours, getattr(tx, kind)(ours, lr=0.01, **options), tx.GradScaler(**settings), tx]
    peer_optimizer = getattr(torch.optim, kind)(theirs, lr=0.01, **options)
    peer = [torch, theirs, peer_optimizer, torch.amp.GradScaler("cpu", **settings), torch.nn.utils]
    scales = []
    for step in range(20):
        for library, (a, b), optimizer, scaler, utils in own, peer:
            optimizer.zero_grad()
            with library.autocast("cpu", getattr(torch, dtype)):
                loss = (a @ b.t()).float().square().mean()
            scaler.scale(loss).backward()
            if step % 2:
                scaler.unscale_(optimizer)
                utils.clip_grad_norm_([a, b], 5.0)
            scaler.step(optimizer)
            scaler.update()
        scales.append(own[3].get_scale())
        assert scales[-1] == peer[3].get_scale()
        resumed = tx.GradScaler()
        resumed.load_state_dict(own[3].state_dict())
        own[3] = resumed
    assert_close(ours, theirs, 1e-3)
    assert dtype == "bfloat16" or min(np.diff(scales[8:])) < 0 < max(np.diff(scales))


def test_the_scaler_refuses_calls_out_of_order():
    x, scaler = tx.ones([1]).requires_grad_(), tx.GradScaler()
    optimizer = tx.SGD([x], lr=1)
    with pytest.raises(ValueError, match="no optimizer"):
        scaler.update()
    scaler.scale(x.sum()).backward()
    scaler.step(optimizer)
    for again in scaler.step, scaler.unscale_:
        with pytest.raises(ValueError, match="since the last update"):
            again(optimizer)
    assert x.tolist() == [0]
    with pytest.raises(ValueError, match="growth_factor"):
        tx.GradScaler(growth_factor=1)


def test_an_exported_program_autocasts_and_can_be_checkpointed():
    torch.manual_seed(0)
    layers = torch.nn.Linear(4, 8), torch.nn.Dropout(0.5), torch.nn.Linear(8, 2)
    model, x, archive = torch.nn.Sequential(*layers), torch.randn(3, 4), io.BytesIO()
    torch.export.save(torch.export.export(model, (x,)), archive)
    program = tx.Program(archive.getvalue())
    program.set_requires_grad(True)
    torch.manual_seed(1)
    with tx.autocast("cpu"):
        ours = tx.checkpoint(program, tx.from_dlpack(x))
    torch.manual_seed(1)
    with torch.autocast("cpu"):
        theirs = model(x)
    ours.float().sum().backward(), theirs.float().sum().backward()
    grads = [program.parameters()[name].grad for name, _ in model.named_parameters()]
    assert_close([ours, *grads], [theirs, *(param.grad for param in model.parameters())])


@pytest.mark.parametrize("device", ["cpu", "cpu:0", torch.device("cpu", 0)])
def test_every_name_of_the_cpu_defaults_to_bfloat16(device):
    with tx.autocast(device):
        assert tx.autocast_dtype("cpu") == "bfloat16"


def test_a_scaler_refuses_to_pass_over_an_overridden_step():
    class Clamped(tx.SGD):
        def step(self, closure=None):
            raise AssertionError

    leaf, scaler = tx.ones(1).requires_grad_(), tx.GradScaler()
    scaler.scale(leaf.sum()).backward()
    with pytest.raises(TypeError, match="Clamped's own `step`"):
        scaler.step(Clamped([leaf], lr=1))
    assert leaf.tolist() == [1]
