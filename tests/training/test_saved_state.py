"""States as files: exact resuming, those of the first release, and those that do not fit."""

import subprocess
import sys
from pathlib import Path

import pytest
import tensorx as tx
import torch
from training_pairs import arrays, assert_close, closure_for, leaves, values_of

ROOT = Path(__file__).parents[2]
# kept/ has the state of each after three steps on `arrays()`. Never rewrite one of its files.
KEPT = {
    "SGD": {"lr": 0.01, "momentum": 0.9},
    "Adam": {"lr": 0.01, "amsgrad": True},
    "AdamW": {"lr": 0.01},
    "LBFGS": {"lr": 0.1, "max_iter": 2, "max_eval": 5},
}


@pytest.mark.parametrize("kind", KEPT)
def test_a_state_of_version_1_goes_on_as_torch_optim_does(kind):
    _, theirs = leaves(arrays())
    peer = getattr(torch.optim, kind)(theirs, **KEPT[kind])
    for _ in range(3):
        peer.step(closure_for(peer, theirs))
    ours, _ = leaves([param.detach().numpy().copy() for param in theirs])
    own = getattr(tx, kind)(ours)
    own.load_state_dict(tx.load_safetensors(Path(__file__).parent / f"kept/{kind}.safetensors"))
    for _ in range(3):
        own.step(closure_for(own, ours)), peer.step(closure_for(peer, theirs))
    assert_close(ours, theirs)


def test_a_scaler_and_a_random_state_of_version_1():
    saved = tx.load_safetensors(Path(__file__).parent / "kept/scaler_and_rng.safetensors")
    tx.set_rng_state(saved.pop("rng"))
    assert (
        tx.rand([3]).tolist() == torch.rand(3, generator=torch.Generator().manual_seed(7)).tolist()
    )
    scaler = tx.GradScaler()
    scaler.load_state_dict(saved)
    assert scaler.get_scale() == 512


def test_a_killed_run_ends_with_the_same_bits(tmp_path):
    command = [sys.executable, ROOT / "examples/resume/fit.py"]
    whole = subprocess.check_output([*command, tmp_path / "whole"], text=True).splitlines()
    # It kills itself just after its third save, which a signal from here might be too late for.
    dying = "import builtins, os, runpy, sys; sys.argv.pop(0)\n"
    dying += "builtins.print = lambda line, **_: 'step 150' in line and os.kill(os.getpid(), 9)\n"
    dying += "runpy.run_path(sys.argv[0])"
    assert subprocess.call([sys.executable, "-c", dying, command[1], tmp_path / "killed"]) == -9
    assert (
        subprocess.check_output([*command, tmp_path / "killed"], text=True).splitlines()
        == whole[3:]
    )
    assert values_of(tx.load_safetensors(tmp_path / "killed")) == values_of(
        tx.load_safetensors(tmp_path / "whole")
    )
    assert float(whole[-1].split()[-1]) < 0.2


def test_the_random_state_is_pytorchs_and_a_bad_one_changes_nothing():
    tx.manual_seed(3)
    state = tx.get_rng_state()
    assert state.tolist() == torch.get_rng_state().tolist()
    for bad in state[:-1], state.float(), tx.zeros_like(state):
        with pytest.raises(Exception, match="set_rng_state"):
            tx.set_rng_state(bad)
    assert tx.get_rng_state().tolist() == state.tolist()


def test_a_state_that_does_not_fit_changes_nothing():
    def stepped(kind, values, **options):
        params = leaves(values)[0]
        optimizer = kind(params, **options)
        optimizer.step(closure_for(optimizer, params))
        return optimizer

    optimizer = stepped(tx.Adam, arrays())
    before, good = (
        values_of(optimizer.state_dict()),
        stepped(tx.Adam, arrays(), lr=0.5).state_dict(),
    )
    for state, words in [
        (stepped(tx.AdamW, arrays()).state_dict(), "from AdamW, but this optimizer is Adam"),
        (stepped(tx.Adam, arrays()[:3]).state_dict(), "has 3 parameters"),
        (stepped(tx.Adam, arrays()[::-1]).state_dict(), r"parameter 0 has shape \[5, 7\]"),
        (good | {"version": tx.tensor(2)}, "version 2"),
        (good | {"state.3.exp_avg": tx.ones([2])}, "state.3.exp_avg.*shape"),
        (good | {"state.3.step": tx.tensor(-1.0)}, "state.3.step"),
        (good | {"param_groups.0.lr": tx.tensor(-1.0)}, "`lr`"),
        (good | {"stray": tx.ones([1])}, "stray"),
        ({name: good[name] for name in good if name != "state.2.exp_avg_sq"}, "lacks"),
        (torch.optim.Adam([torch.ones(1)]).state_dict(), "torch.optim's nested"),
    ]:
        with pytest.raises(Exception, match=words):
            optimizer.load_state_dict(state)
    assert values_of(optimizer.state_dict()) == before
