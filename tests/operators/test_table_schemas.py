"""Each call in the operator table against the schema that the running PyTorch has for it.

The core passes a typed operator's arguments on unchecked, so this is what keeps them right.
"""

import subprocess
import sys
from pathlib import Path

import pytest
import tensorx
import torch
from table_entries import ENUMS, OPERATORS, is_older_than

INTS = {"int", "SymInt"}
LISTS = {"List[int]", "List[SymInt]"}
# The schema's types that each of the table's may be passed as.
PASSED_AS = {
    **dict.fromkeys(["tensor", "indices", "labels"], frozenset({"Tensor"})),
    **dict.fromkeys(["ints", "dims", "shape", "positions"], LISTS),
    **dict.fromkeys(["int", "position", "end", "label"], INTS),
    "dim": INTS | LISTS,
    "tensors": {"List[Tensor]"},
    "index_tensors": {"List[Optional[Tensor]]"},
    "float": {"float"},
    "floats": {"List[float]"},
    "bool": {"bool"},
    "scalar": {"number", "Tensor"},
    "string": {"str"},
    "dtype": {"ScalarType"},
    "device": {"Device"},
    "layout": {"Layout"},
    "memory_format": {"MemoryFormat"},
    "generator": {"Generator"},
}
# What the schema has and PyTorch's Python function does not.
INTERNAL = {"elu": {"scale", "input_scale"}, "elu_": {"scale", "input_scale"}}
# Where the table and the schema rightly disagree on whether an argument is written.
NOT_WRITTEN = {("requires_grad_", "self")}
UNDECLARED_WRITES = {"running_mean", "running_var"}

CALLS = [
    pytest.param(entry, call, id=f"{name}-{call['operator']}")
    for name, entry in OPERATORS.items()
    for call in entry.get("calls", [])
    if call["operator"].startswith("aten::")
]


def schema_of(operator):
    name, _, overload = operator.partition(".")
    try:
        return torch._C._dispatch_find_schema_or_throw(name, overload).schema()
    except RuntimeError:
        return None


def passed(entry, call):
    """For each argument, the parameter that it is, or None for a constant."""
    parameters = {parameter["name"]: parameter for parameter in entry["parameters"]}
    for argument in call["arguments"]:
        parameter = parameters.get(argument.get("parameter"))
        if parameter and parameter["type"] == "options":
            yield from (
                {"name": "dtype", "type": "dtype"},
                None,
                {"name": "device", "type": "device"},
            )
        else:
            yield parameter


def allowed(parameter):
    if parameter["type"] in PASSED_AS:
        return PASSED_AS[parameter["type"]]
    return {"str"} if ENUMS[parameter["type"]]["values"][0]["passed_by_name"] else INTS


@pytest.mark.parametrize(("entry", "call"), CALLS)
def test_a_call_fits_its_schema(entry, call):
    schema = schema_of(call["operator"])
    assert (schema is None) == is_older_than(torch.__version__, call["since"])
    if schema is None:
        return
    arguments, names = list(passed(entry, call)), [a.name for a in schema.arguments]
    assert len(arguments) <= len(names)
    left_out = schema.arguments[len(arguments) :]
    assert all(argument.has_default_value() for argument in left_out)
    if not entry.get("first_release"):
        lacking = {argument.name for argument in left_out} - INTERNAL.get(entry["name"], set())
        # What one call leaves out, another of the entry's calls may take.
        lacking -= {a.get("parameter") for other in entry["calls"] for a in other["arguments"]}
        # A form that follows from a released entry leaves `alpha` to the full one.
        assert lacking <= {"alpha"} - {p["name"] for p in entry["parameters"]}
        assert not lacking or entry["name"].strip("_").replace("scalar", "").strip("_") == "sub"

    for parameter, argument in zip(arguments, schema.arguments, strict=False):
        if parameter is None:
            continue
        name, declared = parameter["name"], str(argument.real_type)
        is_optional = declared.startswith("Optional[")
        assert (declared[len("Optional[") : -1] if is_optional else declared) in allowed(parameter)
        assert name == argument.name or name not in names or name in ("self", "input", "other")
        # An absent argument goes to another call, unless this one takes it.
        assert is_optional or not parameter.get("optional") or len(entry["calls"]) > 1
        is_written = bool(argument.alias_info and argument.alias_info.is_write)
        if name not in UNDECLARED_WRITES and (entry["name"], name) not in NOT_WRITTEN:
            assert parameter.get("written", False) == is_written

    results = entry["results"]
    assert len(results) == len(schema.returns) or len(results) <= 1
    for result, returned in zip(results, schema.returns, strict=False):
        is_list = result["type"] in ("tensors", "views", "index_tensors")
        assert is_list == str(returned.real_type).startswith("List")


@pytest.mark.parametrize(
    ("version", "call"),
    [
        ("2.9", lambda t: t.long().hash_tensor()),
        ("2.10", lambda t: t.rand_like(generator=tensorx.Generator(1))),
        ("2.14", lambda t: t.linalg_polar().U),
    ],
)
def test_what_an_old_pytorch_lacks_names_the_version_that_has_it(version, call):
    if is_older_than(torch.__version__, version):
        with pytest.raises(NotImplementedError, match=f"PyTorch {version} has it"):
            call(tensorx.eye(2))
    else:
        assert isinstance(call(tensorx.eye(2)), tensorx.Tensor)


def test_the_tool_proposes_an_entry_from_a_schema():
    tool = Path(__file__).parents[2] / "scripts/propose_entries.py"
    lines = subprocess.check_output(
        [sys.executable, tool, "cummax", "fmod"], text=True
    ).splitlines()
    assert "cummax(self, dim: dim) -> (values: tensor, indices: indices)" in lines
    assert "fmod(self, other: tensor) -> tensor = .Tensor ; pointwise, in_place" in lines
