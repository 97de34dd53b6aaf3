"""What the replays in C, C++, Rust and Julia share.

Each writes a program with one typed call for each step, which prints a line of JSON for it: a list
of results, or {"statuses": [STATUS]}. Numbers cross as 64-bit words, so that none is rounded.
"""

import json
import os
import shlex
import subprocess
from pathlib import Path

import numpy as np
from conformance_file import OPERATORS, SHARE, plain, widest

HERE = Path(__file__).parent
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]


def carrier(dtype):
    """The dtype in which elements of `dtype` go to and from a replay."""
    return "int64" if dtype == "bool" else widest(dtype)


def words(described):
    values = [plain(value) for value in described.get("memory", described["values"])]
    return np.array(values, carrier(described["dtype"])).view(np.uint64).tolist()


def bits(real):
    return np.array(float(real)).view(np.uint64).item()


def listed(items, form=str):
    return ", ".join(map(form, items))


def camel(name):
    return "".join(part.capitalize() for part in name.split("_"))


def quoted(text):
    return json.dumps(text, ensure_ascii=False)


def default_of(parameter):
    """The parameter's default, in the notation of conformance.json."""
    default = parameter["default"]
    if parameter["type"] == "options":
        return {"dtype": default, "device": "cpu"}
    is_scalar = parameter["type"] == "scalar" and default is not None
    return {type(default).__name__: default} if is_scalar else default


def arguments_of(step):
    """Each parameter, its value, and whether the step gives that."""
    given = step["arguments"]
    return [
        (each, given[each["name"]], True)
        if each["name"] in given
        else (each, default_of(each), False)
        for each in OPERATORS[step["call"]]["parameters"]
    ]


def names_of(step):
    return [(at, name) for at, name in enumerate(step.get("names", [])) if name]


def decoded(item):
    """Decodes a result that a replay printed: a tensor's "words", or a tx_scalar's fields."""
    if "words" in item:
        values = np.array(item["words"], np.uint64).view(carrier(item["dtype"]))
        if values.dtype.kind == "c":
            values = values.view(np.float64).reshape(-1, 2)
        return item | {
            "values": values.astype(bool).tolist() if item["dtype"] == "bool" else values.tolist()
        }
    if "scalar" in item:
        raw = np.array(item["scalar"], np.uint64)
        kind, integer, real, imag = *raw[:2].view(np.int64).tolist(), *raw[2:].view(float).tolist()
        return [
            {"bool": bool(integer)},
            {"int": integer},
            {"uint": integer % 2**64},
            {"float": real},
            {"complex": [real, imag]},
        ][kind - 1]
    return np.array(item["real"], np.uint64).view(float).item() if "real" in item else item


def compile_with(variable, default, *options):
    flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", "tensorx"], text=True)
    compiler = shlex.split(os.environ.get(variable, default))
    subprocess.check_call([*compiler, *STRICT, f"-I{HERE}", *options, *shlex.split(flags)])


def outcomes_of(*command):
    output = subprocess.check_output(command, cwd=SHARE, text=True, timeout=600)
    return [json.loads(line, object_hook=decoded) for line in output.splitlines()]
