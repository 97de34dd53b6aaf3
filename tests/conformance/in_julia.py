"""Replays the file through the package's functions, which count from 1."""

import os

from conformance_file import CASES, ENUMS, OPERATORS, TENSOR_KINDS
from program import HERE, arguments_of, bits, carrier, listed, names_of, outcomes_of, quoted, words

# Under their own names these four are column-major, which the package's own tests check.
FUNCTIONS = {name: f"row_major_{name}" for name in ("reshape", "flatten", "expand", "repeat")}
FUNCTIONS["weights_open"] = "load_weights"
TYPES = {"int64": "Int64", "uint64": "UInt64", "float64": "Float64", "complex128": "ComplexF64"}


def argument(kind, value):
    if value is None:
        return "nothing"
    if kind in ("indices", "labels", "index_tensors") and isinstance(value, str):
        return f"from_1({value})"
    if kind in ENUMS:
        return f":{value}"
    if kind == "scalar":
        return argument(*next(iter(value.items())))
    if kind == "complex":
        return f"complex({listed(argument('float', part) for part in value)})"
    if isinstance(value, list):
        item = kind if kind == "index_tensors" else kind.removesuffix("s")
        return f"({''.join(f'{argument(item, each)}, ' for each in value)})"
    forms = {
        "dim": lambda: value + (value >= 0),
        "position": lambda: value + (value >= 0),
        "end": lambda: value - (value < 0),
        "label": lambda: value + 1,
        "bool": lambda: str(value).lower(),
        "float": lambda: f"reinterpret(Float64, {bits(value):#018x})",
        "generator": lambda: f"TX.Generator({value['seed']})",
    }
    is_text = isinstance(value, str) and kind not in TENSOR_KINDS
    return forms.get(kind, lambda: quoted(value).replace("$", "\\$") if is_text else value)()


def statements(step):
    name, args, keywords, by_position = step["call"], [], [], True
    for each, value, is_given in arguments_of(step):
        # Julia's default for a class stays negative, and so is not C's default plus one.
        is_given |= each["type"] == "label"
        by_position &= is_given and "keyword_only" not in each
        if each["type"] == "options":
            keywords += [f"{key}={quoted(text)}" for key, text in value.items() if is_given]
        elif by_position:
            args.append(argument(each["type"], value))
        elif is_given:
            keywords.append(f"{each['name']}={argument(each['type'], value)}")
    function = FUNCTIONS.get(name, f"{name[:-1]}!" if name.endswith("_") else name)
    kinds = listed(f":{each['name']} => :{each['type']}" for each in OPERATORS[name]["results"])
    call = f"TX.{function}({listed(args)}; {listed(keywords)})"
    yield f"r = step(() -> {call}, [{kinds}], {argument('bool', 'results' in step)})"
    yield from (f"{name} = r[{at + 1}]" for at, name in names_of(step))


def source():
    yield (HERE / "replay.jl").read_text()
    for case in CASES:
        for name, t in case["inputs"].items():
            memory = f"{TYPES[carrier(t['dtype'])]}, UInt64{words(t)}"
            layout = f"Int{t['shape']}, {t.get('strides', 'nothing')}"
            flag = argument("bool", "read_only" in t)
            yield f"{name} = input({memory}, {quoted(t['dtype'])}, {layout}, {flag})"
        for step in case["steps"]:
            yield from statements(step)


def outcomes(folder):
    (folder / "replay.jl").write_text("\n".join(source()))
    options = ["--startup-file=no", "-O0", "--compile=min"]
    return outcomes_of(os.environ["JULIA"], *options, folder / "replay.jl")
