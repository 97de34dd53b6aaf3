import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits

HERE = Path(__file__).resolve().parent
SHARE = Path(os.environ["TENSORX_PREFIX"], "share/tensorx")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("go")
    subprocess.check_call(["go", "build", "-ldflags=-s", "-o", folder, "./cmd/..."], cwd=HERE)
    return lambda name, *arguments: subprocess.run(
        [folder / name, *arguments], stdout=subprocess.PIPE, text=True, timeout=600
    )


def test_it_has_every_operator():
    table = (HERE / "tensorx/generated.go").read_text().split("func Operators()")[1]
    operators = json.loads((SHARE / "api.json").read_text())["operators"]
    assert set(re.findall(r'"(\w+)":', table)) == {each["name"] for each in operators}


def test_it_replays_the_conformance_file(run):
    count = len(json.loads((SHARE / "conformance.json").read_text())["cases"])
    done = run("replay", SHARE)
    assert (done.stdout, done.returncode) == (f"{count} cases, 0 wrong, 0 handles left\n", 0)


def test_the_replay_finds_a_wrong_value_and_a_wrong_status(run, tmp_path):
    shutil.copy(SHARE / "api.json", tmp_path)
    file = json.loads((SHARE / "conformance.json").read_text())
    steps = {case["name"]: case["steps"][0] for case in file["cases"]}
    steps["dtypes/int64/copy"]["results"][0]["values"][2] -= 1
    steps["dims/matmul/1"]["results"][0]["values"][-1] += 1e-6
    steps["errors/io"]["errors"] = ["TX_ERR_FORMAT"]
    (tmp_path / "conformance.json").write_text(json.dumps(file))
    done = run("replay", tmp_path)
    faulty = re.findall(r"^(\S+):", done.stdout, re.M)
    assert (faulty, done.returncode) == (["dtypes/int64/copy", "dims/matmul/1", "errors/io"], 1)


def test_it_learns_the_digits_and_the_garbage_does_not_pile_up(run, tmp_path):
    digits = load_digits()
    table = np.random.default_rng(0).permutation(np.column_stack([digits.data, digits.target]))
    np.savetxt(tmp_path / "digits.csv", table, fmt="%d", delimiter=",")
    accuracy, peak = re.findall(r": (\S+)", run("digits", tmp_path / "digits.csv").stdout)
    assert float(accuracy) >= 0.95
    # The 300 steps make 230 MiB of tensors.
    assert 0 < int(peak) < 80


def test_it_runs_an_exported_program(run, tmp_path):
    model = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.Tanh(), torch.nn.Linear(4, 2))
    x = torch.tensor([[0.5, -1.0, 2.0]])
    torch.export.save(torch.export.export(model, (x,)), tmp_path / "model.pt2")
    found = run("run", tmp_path / "model.pt2", "0.5", "-1", "2").stdout.strip("[]\n").split()
    assert list(map(float, found)) == pytest.approx(model(x)[0].tolist(), abs=1e-6)


def test_the_manual_shows_the_examples_own_code():
    (block,) = re.findall(
        r"```go\n(.*?)```", (HERE.parents[1] / "docs/bindings.md").read_text(), re.S
    )
    assert block in (HERE / "cmd/run/main.go").read_text()
