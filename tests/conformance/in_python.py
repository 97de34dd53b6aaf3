"""Replays the file through the Python module's functions."""

import numpy as np
import tensorx as tx
from conformance_file import (
    CASES,
    CONSTANTS,
    ENUMS,
    OPERATORS,
    SHARE,
    TENSOR_KINDS,
    TENSOR_LIST_KINDS,
    plain,
    widest,
)

# As docs/errors.md has them.
STATUSES = {
    ValueError: "INVALID_ARGUMENT READ_ONLY FORMAT",
    IndexError: "INDEX",
    TypeError: "DTYPE",
    NotImplementedError: "UNSUPPORTED",
    MemoryError: "OUT_OF_MEMORY",
    RuntimeError: "NO_DRIVER OLD_DRIVER NO_CUDA_BUILD",
    OSError: "IO",
}


def made(described):
    values = [plain(value) for value in described.get("memory", described["values"])]
    array = np.array(values, widest(described["dtype"]))
    if "strides" in described:
        strides = [stride * array.itemsize for stride in described["strides"]]
        array = np.lib.stride_tricks.as_strided(array, described["shape"], strides)
    array = array.reshape(described["shape"])
    array.flags.writeable = not described.get("read_only")
    return tx.from_dlpack(array).to_dtype(described["dtype"])


def argument(kind, value, tensors):
    if value is None:
        return None
    if kind in TENSOR_KINDS:
        return tensors[value]
    if kind in TENSOR_LIST_KINDS:
        return [tensors.get(name) for name in value]
    if kind in ENUMS:
        return ENUMS[kind][value]["pytorch"]
    if kind == "generator":
        return tx.Generator(value["seed"])
    return plain(*value.values()) if kind == "scalar" else value


def call(step, tensors):
    name, given = step["call"], step["arguments"]
    if name == "weights_open":
        return tx.load_weights(SHARE / given["path"])
    args, keywords, by_position = [], {}, True
    for parameter in OPERATORS[name]["parameters"]:
        key = parameter["name"]
        is_keyword = "keyword_only" in parameter or (name, key) == ("clone", "memory_format")
        by_position &= key in given and not is_keyword
        if parameter["type"] == "options":
            keywords |= given.get(key, {})
        elif by_position:
            args.append(argument(parameter["type"], given[key], tensors))
        elif key in given:
            keywords[key] = argument(parameter["type"], given[key], tensors)
    return getattr(tx, name)(*args, **keywords)


def shown(kind, value):
    if isinstance(value, tx.Tensor):
        values = value.detach().to_dtype(widest(value.dtype)).flatten().tolist()
        layout = {"shape": list(value.shape), "strides": list(value.stride())}
        return {"dtype": value.dtype, "values": shown(None, values), **layout}
    if isinstance(value, list | tuple):
        return [shown(None, item) for item in value]
    if kind == "scalar":
        name = type(value).__name__
        return {"uint" if name == "int" and value >= 2**63 else name: shown(None, value)}
    return [value.real, value.imag] if isinstance(value, complex) else value


def outcome(step, tensors):
    try:
        found = call(step, tensors)
    except Exception as error:
        names = next((STATUSES[cls] for cls in type(error).__mro__ if cls in STATUSES), "")
        return {"statuses": [CONSTANTS[f"TX_ERR_{n}"] for n in names.split()], "error": repr(error)}
    described = OPERATORS[step["call"]]["results"]
    # A result that was not asked for is left out, and a lone one has no tuple around it.
    present = iter(found if isinstance(found, tuple) and len(described) > 1 else [found])
    values = [
        next(present) if "if" not in each or step["arguments"].get(each["if"]) else None
        for each in described
    ]
    tensors |= {name: t for name, t in zip(step.get("names", []), values, strict=False) if name}
    if "results" not in step:
        return []
    return [shown(each["type"], value) for each, value in zip(described, values, strict=True)]


def outcomes(_folder):
    for case in CASES:
        tensors = {name: made(described) for name, described in case["inputs"].items()}
        yield from (outcome(step, tensors) for step in case["steps"])
