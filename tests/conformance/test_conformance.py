"""conformance.json holds PyTorch's results, covers api.json, and every binding agrees with it."""

import copy
import importlib
import json
import subprocess
import sys
from pathlib import Path

import pytest
from conformance_file import API, CASES, CONSTANTS, FILE, OPERATORS, STEPS, agrees, faults

ROOT = Path(__file__).resolve().parents[2]


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize("language", ["c", "cpp", "python", "julia", "rust"])
def test_the_binding_replays_it(language, tmp_path):
    assert faults(importlib.import_module(f"in_{language}").outcomes(tmp_path)) == []


def test_it_is_what_the_script_gets_from_pytorch(tmp_path):
    script, fresh = ROOT / "scripts/conformance/cases.py", tmp_path / "conformance.json"
    subprocess.check_call([sys.executable, script, fresh])
    assert agrees(json.loads(fresh.read_text()), FILE), "run `make conformance`"


def kind(described):
    return described["type"], *(flag in described for flag in ("optional", "written", "if"))


def test_it_gives_every_kind_of_parameter_and_gets_every_kind_of_result():
    seen = set()
    for _, step in STEPS:
        operator = OPERATORS[step["call"]]
        given = [p for p in operator["parameters"] if step["arguments"].get(p["name"]) is not None]
        seen |= {("in", kind(each)) for each in given}
        seen |= {("out", kind(each)) for each in operator["results"]}
    wanted = {
        (side, kind(each))
        for operator in API["operators"]
        for side, key in [("in", "parameters"), ("out", "results")]
        for each in operator[key]
    }
    assert wanted - seen == set()


def test_it_has_every_dtype_and_every_status_that_a_call_can_provoke():
    dtypes = {c["name"][3:].lower() for c in API["constants"] if c["type"]["name"] == "tx_dtype"}
    assert {t["dtype"] for case in CASES for t in case["inputs"].values()} == dtypes
    provoked = {error for _, step in STEPS for error in step.get("errors", [])}
    missing = {name[7:] for name in CONSTANTS.keys() - provoked if name.startswith("TX_ERR_")}
    need_pointers = {"CALLBACK", "CAPACITY", "COPY_NEEDED", "EXCHANGE"}
    assert missing == need_pointers | {"DEVICE", "INTERNAL", "NO_BACKEND", "NO_KERNEL"}


@pytest.mark.parametrize(
    ("name", "key", "wrong"),
    [
        ("dtypes/int64/copy", "values", [-(2**63), 1, 2**63 - 2]),
        ("dtypes/float64/copy", "values", [-2.5, 0.10000000149, "inf", "-inf", "nan"]),
        ("dtypes/float32/cast", "dtype", "float64"),
        ("dims/permute/1", "strides", [6, 3, 1]),
    ],
)
def test_the_judge_finds_a_wrong_result(name, key, wrong):
    outcomes = [
        {"statuses": [CONSTANTS[step["errors"][0]]]}
        if "errors" in step
        else copy.deepcopy(step.get("results", []))
        for _, step in STEPS
    ]
    assert faults(outcomes) == []
    outcomes[[each for each, _ in STEPS].index(name)][0][key] = wrong
    assert [fault.split(":")[0] for fault in faults(outcomes)] == [name]
