"""The first trials of the sweep, on the fast routes and on the plain one. `make sweep` runs all."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import known
import pytest
import sweep
import tensorx as tx
from subjects import API, by_name

SLICE = ["--typed", "5", "--by-name", "3", "--digests"]


def run_slice(folder, **variables):
    command = [sys.executable, Path(sweep.__file__), *SLICE, "--report", folder / "report.json"]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-8000:] + done.stderr
    return json.loads((folder / "report.json").read_text())


@pytest.fixture(scope="module")
def entries(tmp_path_factory):
    return run_slice(tmp_path_factory.mktemp("fast"))


def test_every_typed_operator_is_compared_and_none_is_at_fault(entries):
    compared = {
        entry["subject"].split("#")[0]
        for entry in entries
        if entry["outcome"] in ("compared", "differentiated")
    }
    newer = {
        e["name"]
        for e in API["operators"]
        if all(c["since"] for c in e.get("calls") or [{"since": None}])
    }
    expected = {entry["name"] for entry in API["operators"]} - known.names_in("WITH_STATE") - newer
    assert expected - compared == set()
    assert sum(name.startswith("aten::") for name in compared) > 1400


def test_the_fast_routes_give_every_bit_that_the_plain_route_gives(entries, tmp_path):
    plain = run_slice(tmp_path, TENSORX_PLAIN_CALLS="1", TENSORX_SMALL_BLOCKS="0")
    assert [pair for pair in zip(entries, plain, strict=True) if pair[0] != pair[1]] == []


def wrong_slope(x):
    return tx.custom_function(tx.Tensor.sin, lambda inputs, outputs, grads: grads[0])(x)


def write_and_refuse(x):
    x.detach().zero_()
    raise ValueError("too late")


@pytest.mark.parametrize(
    "mistake, report",
    [
        (lambda x: x.cos(), "wrong value"),
        (wrong_slope, "wrong gradient"),
        (lambda x: (x.sin(), x.detach().zero_())[0], "stray write"),
        (write_and_refuse, "half way"),
        (lambda x: os.kill(os.getpid(), 9), "crash"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_planted_fault_is_found(mistake, report):
    subject = replace(by_name("aten::sin"), ours=lambda arguments: mistake(arguments["self"]))
    options = SimpleNamespace(seed=0, only="sin", digests=False)
    (entry,) = sweep.sweep([(subject, 0)], options)
    assert entry["fault"].startswith(report)
