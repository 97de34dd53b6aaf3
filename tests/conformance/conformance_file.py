"""The install's conformance.json, and the judge of what a binding made of it."""

import json
import math
import os
from pathlib import Path

SHARE = Path(os.environ["TENSORX_PREFIX"], "share/tensorx")
API = json.loads((SHARE / "api.json").read_text())
FILE = json.loads((SHARE / "conformance.json").read_text())
CASES = FILE["cases"]
STEPS = [(case["name"], step) for case in CASES for step in case["steps"]]
CONSTANTS = {each["name"]: each["value"] for each in API["constants"]}
ENUMS = {each["name"]: {v["name"]: v for v in each["values"]} for each in API["enums"]}
OPERATORS = {each["name"]: each for each in API["operators"]}
OPERATORS["weights_open"] = {"parameters": [{"name": "path", "type": "string"}], "results": []}

TENSOR_KINDS = {"tensor", "view", "indices", "labels"}
TENSOR_LIST_KINDS = {"tensors", "views", "index_tensors"}
INT_LIST_KINDS = {"shape", "ints", "dims", "positions"}


def widest(dtype):
    """The one of five dtypes that holds every value of `dtype`."""
    kinds = {"bool": "bool", "u": "uint64", "i": "int64", "c": "complex128"}
    return next((wide for start, wide in kinds.items() if dtype.startswith(start)), "float64")


def plain(value):
    """Turns a number from the file's JSON notation into a Python number."""
    if isinstance(value, list):
        return complex(*map(float, value))
    return float(value) if isinstance(value, str) else value


def agrees(found, wanted, tolerance=FILE["tolerances"]["float64"]):
    if isinstance(wanted, dict):
        if "dtype" in wanted:
            tolerance = FILE["tolerances"].get(wanted["dtype"], 0)
        return isinstance(found, dict) and all(
            key in found and agrees(found[key], item, tolerance) for key, item in wanted.items()
        )
    if isinstance(wanted, list):
        return (
            isinstance(found, list)
            and len(found) == len(wanted)
            and all(agrees(*pair, tolerance) for pair in zip(found, wanted, strict=True))
        )
    if wanted in ("nan", "inf", "-inf"):
        return str(found) == wanted
    if isinstance(wanted, float):
        is_number = isinstance(found, int | float) and math.isfinite(found)
        return is_number and abs(found - wanted) <= tolerance * (1 + abs(wanted))
    return type(found) is type(wanted) and found == wanted


def faults(outcomes):
    """An outcome for each step is its list of results, or {"statuses": what its error can mean}."""
    found = []
    for (name, step), outcome in zip(STEPS, outcomes, strict=True):
        if "errors" in step:
            statuses = outcome["statuses"] if isinstance(outcome, dict) else []
            is_right = any(CONSTANTS[error] in statuses for error in step["errors"])
        else:
            is_right = isinstance(outcome, list) and agrees(outcome, step.get("results", outcome))
        if not is_right:
            wanted = step.get("errors") or step.get("results")
            found.append(f"{name}: {step['call']} gave {outcome}, not {wanted}")
    return found
