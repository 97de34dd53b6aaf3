"""Replays the file through the methods and functions of the crate."""

import os
import subprocess
from pathlib import Path

from conformance_file import (
    CASES,
    ENUMS,
    INT_LIST_KINDS,
    OPERATORS,
    TENSOR_KINDS,
    TENSOR_LIST_KINDS,
)
from program import (
    HERE,
    arguments_of,
    bits,
    camel,
    carrier,
    listed,
    names_of,
    outcomes_of,
    quoted,
    words,
)

FUNCTIONS = {"weights_open": "Weights::open", "clone": "Tensor::clone_elements"}


def real(value):
    return f"f64::from_bits({bits(value)})"


def argument(kind, value):
    if kind in TENSOR_KINDS:
        return f"&{value}"
    if kind == "index_tensors":
        return f"&[{listed(f'Some(&{name})' if name else 'None' for name in value)}]"
    if kind in TENSOR_LIST_KINDS:
        return f"&[{listed(f'&{name}' for name in value)}] as &[&Tensor]"
    if kind in INT_LIST_KINDS or kind == "floats":
        return f"&[{listed(value, real if kind == 'floats' else str)}]"
    if kind in ("reduction", "sampling", "border"):
        return ENUMS[kind][value]["value"]
    if kind in ENUMS:
        return f"{camel(kind)}::{camel(value.removesuffix('_format'))}"
    if kind == "scalar":
        ((tag, number),) = value.items()
        return f"Scalar::{camel(tag).replace('Ui', 'UI')}({argument(tag, number)})"
    forms = {
        "options": lambda: (
            f"TensorOptions {{ {listed(f'{k}: named({quoted(v)})' for k, v in value.items())} }}"
        ),
        "float": lambda: real(value),
        "complex": lambda: listed(value, real),
        "dtype": lambda: f"named::<DType>({quoted(value)})",
        "device": lambda: f"named::<Device>({quoted(value)})",
        "string": lambda: quoted(value),
        "generator": lambda: f"&Generator::new({value['seed']}, Device::CPU).unwrap()",
    }
    return forms.get(kind, lambda: str(value).lower())()


def statements(step):
    name, args = step["call"], []
    operator = OPERATORS[name]
    for each, value, is_given in arguments_of(step):
        takes_default = "default" in each and not operator.get("first_release")
        if value is None or (takes_default and not is_given):
            args.append("None")
        else:
            form = "Some({})" if takes_default or "optional" in each else "{}"
            args.append(form.format(argument(each["type"], value)))
    kinds = {each["type"] for each in operator["parameters"] + operator["results"]}
    has_tensor = kinds & (TENSOR_KINDS | TENSOR_LIST_KINDS)
    call = f"{FUNCTIONS.get(name, f'Tensor::{name}' if has_tensor else name)}({listed(args)})"
    count = len(operator["results"])
    parts = [f"r.{at}" for at in range(count)] if count > 1 else ["*r"]
    shown = listed(f"&{part}" for part in parts) if "results" in step else ""
    yield f"let outcome = succeeded({call});"
    yield f"if let Some({'r' if shown else '_'}) = &outcome {{ print(&[{shown}]) }}"
    for at, name in names_of(step):
        yield f"let {name} = outcome.clone().unwrap(){f'.{at}' * (count > 1)};"


def source():
    yield (HERE / "replay.rs").read_text()
    for number, case in enumerate(CASES):
        yield f"fn case{number}() {{"
        for name, t in case["inputs"].items():
            dtypes = listed([carrier(t["dtype"]), t["dtype"]], quoted)
            strides = f"Some(&{t['strides']})" if "strides" in t else "None"
            rest = f"&{t['shape']}, {strides}, {argument('bool', 'read_only' in t)}"
            yield f"let {name} = input(&{words(t)}, [{dtypes}], {rest});"
        for step in case["steps"]:
            yield from statements(step)
        yield "}"
    cases = " ".join(f"case{n}();" for n in range(len(CASES)))
    yield f"fn main() {{ {cases} assert_eq!(live_tensor_count(), 0); }}\n"


def outcomes(folder):
    (folder / "replay.rs").write_text("\n".join(source()))
    rlib = Path(os.environ["TENSORX_RLIB"])
    command = ["rustc", "--edition=2024", "-Dwarnings", "-Cstrip=debuginfo", folder / "replay.rs"]
    command += [f"--extern=tensorx={rlib}", f"-Ldependency={rlib.parent / 'deps'}"]
    subprocess.check_call([*command, "-o", folder / "replay"])
    return outcomes_of(folder / "replay")
