"""Writes conformance.json as a Fortran program, and judges what that prints."""

import struct
import subprocess

from conformance_file import (
    CASES,
    CONSTANTS,
    ENUMS,
    INT_LIST_KINDS,
    OPERATORS,
    SHARE,
    STEPS,
    TENSOR_KINDS,
    TENSOR_LIST_KINDS,
    faults,
    plain,
    widest,
)

FAMILIES = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex"}
# The variable that takes a result of each type.
VARIABLES = {"int": "whole", "float": "number", "scalar": "number", "bool": "flag"}
VARIABLES["string"] = "text"


def literal(value):
    """Exact, also for what Fortran has no literal for."""
    if isinstance(value, bool):
        return f".{value}."
    if isinstance(value, int):
        signed = (value + 2**63) % 2**64 - 2**63
        return "ibset(0_int64, 63)" if signed == -(2**63) else f"({signed}_int64)"
    if isinstance(value, complex):
        return f"cmplx({literal(value.real)}, {literal(value.imag)}, real64)"
    return f"double({literal(struct.unpack('q', struct.pack('d', value))[0])})"


def array(kind, items):
    return f"[{kind} :: {', '.join(map(str, items))}]"


def tensor(given):
    def whole(key):
        return array("integer(int64)", given[key])

    if "strides" in given:
        memory = array("real(real64)", (literal(float(v)) for v in given["memory"]))
        return f"strided({memory}, {whole('shape')}, {whole('strides')})"
    wide = widest(given["dtype"])
    kind, convert = {
        "bool": ("logical", bool),
        "float64": ("real(real64)", float),
        "complex128": ("complex(real64)", complex),
    }.get(wide, ("integer(int64)", int))
    made = f"tx_tensor({array(kind, (literal(convert(plain(v))) for v in given['values']))})"
    if not given["values"]:
        made = "tx_zeros(0)"
    elif wide == "uint64":
        made = f"tx_view_dtype({made}, TX_UINT64)"
    made = f"tx_reshape({made}, {array('integer', given['shape'])})"
    made = f"tx_copy(tx_to_dtype({made}, TX_{given['dtype']}))"
    return f"read_only({made})" if given.get("read_only") else made


def from_1(number):
    return number + (number >= 0)


def argument(kind, value):
    def device(name):
        return "TX_CPU" if name == "cpu" else f"tx_cuda({name.partition(':')[2] or 0})"

    if kind in TENSOR_LIST_KINDS:
        each = "indices" if kind == "index_tensors" else "tensor"
        items = [argument(each, name) if name else "unset" for name in value]
        return f"tx_list({', '.join(items)})" if items else "empty"
    if kind in INT_LIST_KINDS:
        return array("integer", map(from_1 if kind in ("dims", "positions") else int, value))
    if kind in ENUMS:
        return ENUMS[kind][value]["value"]
    return {
        "indices": lambda: f"shifted({value}, 1)",
        "labels": lambda: f"shifted({value}, 1)",
        "dim": lambda: from_1(value),
        "position": lambda: from_1(value),
        "end": lambda: -1 if value >= 2**31 else value - (value < 0),
        "label": lambda: value + 1,
        "bool": lambda: literal(value),
        "seed": lambda: literal(value),
        "float": lambda: literal(float(value)),
        "floats": lambda: array("real(real64)", (literal(float(v)) for v in value)),
        "scalar": lambda: literal(plain(*value.values())),
        "string": lambda: '"{}"'.format(value.replace('"', '""')),
        "dtype": lambda: f"TX_{value}",
        "device": lambda: device(value),
        "generator": lambda: f"tx_generator({literal(value['seed'])})",
    }.get(kind, lambda: value)()


def statements(step):
    name = step["call"]
    kinds = {p["name"]: p["type"] for p in OPERATORS[name]["parameters"]}
    args = []
    for key, value in step["arguments"].items():
        if kinds[key] == "options":
            args += [f"{part}={argument(part, given)}" for part, given in value.items()]
        elif value is not None:
            args.append(f"{'t' if key == 'self' else key}={argument(kinds[key], value)}")
    args.append("stat=stat")
    results = OPERATORS[name]["results"]
    if name == "weights_open":
        yield f"call weights%load({', '.join(args)})"
    elif len(results) == 1:
        kind = results[0]["type"]
        variable = "list" if kind in TENSOR_LIST_KINDS else VARIABLES.get(kind, "r(1)")
        yield f"{variable} = tx_{name}({', '.join(args)})"
    else:
        args += [f"{result['name']}=r({at})" for at, result in enumerate(results, 1)]
        yield f"call tx_{name}({', '.join(args)})"
    if name == "item" and "results" in step:
        # What a real cannot hold is refused, with the advice to read the tensor.
        yield "if (stat == TX_ERR_DTYPE) then\nprint *, 'step 0'"
        yield f"call show({step['arguments']['self']})\nelse &"
    yield "if (succeeded()) then"
    shown = "" if "results" in step else "if (.false.) "
    for at, result in enumerate(results, 1):
        kind = result["type"]
        if kind in TENSOR_LIST_KINDS:
            yield f"{shown}call show_list(list, {-(kind == 'index_tensors')})"
        elif kind in TENSOR_KINDS:
            if kind == "indices":
                yield f"r({at}) = shifted(r({at}), -1)"
            yield f"{shown}call show(r({at}))"
            if kept := step.get("names", [None] * at)[at - 1]:
                yield f"{kept} = r({at})"
        else:
            yield f"{shown}print *, 'plain', {VARIABLES[kind]}"
    yield "end if"


def program():
    names = {name for case in CASES for name in case["inputs"]}
    names |= {name for _, step in STEPS for name in step.get("names", []) if name}
    yield "use, intrinsic :: iso_fortran_env\nuse checks\nuse replay\nuse tensorx\nimplicit none"
    yield f"type(tx_tensor) :: unset, r(4), {', '.join(sorted(names))}"
    yield "type(tx_list) :: empty, list\ntype(tx_weights) :: weights"
    yield "integer(int64) :: whole\nreal(real64) :: number\nlogical :: flag\ncharacter(80) :: text"
    yield from (f"call case_{at}()" for at in range(len(CASES)))
    yield "contains"
    for at, case in enumerate(CASES):
        yield f"subroutine case_{at}()"
        yield from (f"{name} = {tensor(given)}" for name, given in case["inputs"].items())
        for step in case["steps"]:
            yield from statements(step)
        yield "end subroutine"
    yield "end"


def read_tensor(line):
    head, shape, strides, values = (part.split() for part in line.split("|"))
    code, bits = map(int, head[1:])
    dtype = f"{FAMILIES[code]}{bits}" if code in FAMILIES else "bool"
    if code in (2, 4, 5):
        parts = [float(value) for value in values]
        values = list(map(list, zip(parts[::2], parts[1::2], strict=True)))
        values = values if code == 5 else parts[::2]
    else:
        convert = {0: int, 1: lambda value: value % 2**64}.get(code, bool)
        values = [convert(int(value)) for value in values]
    layout = {"shape": list(map(int, shape)), "strides": list(map(int, strides))}
    return {"dtype": dtype, "values": values, **layout}


def read_result(kind, lines):
    line = next(lines)
    word, *rest = line.split()
    if word == "list":
        return [read_result("tensor", lines) for _ in range(int(rest[0]))]
    if word == "none":
        return None
    if kind == "scalar":
        (value,) = read_tensor(line)["values"] if word == "tensor" else [float(rest[0])]
        forms = dict.fromkeys(["float", "complex", "int", "uint"], value)
        if isinstance(value, float) and value.is_integer():
            forms |= {"int": int(value), "uint": int(value), "bool": bool(value)}
        return forms
    if word == "tensor":
        return read_tensor(line)
    return {"int": int, "float": float, "bool": "T".__eq__, "string": str}[kind](rest[0])


def test_every_case_has_its_result_or_its_error(build, folder):
    (folder / "cases.f90").write_text("\n".join(program()) + "\n")
    built = build("replay.f90", folder / "cases.f90", options=["-g0", "-ffree-line-length-none"])
    lines = iter(subprocess.check_output([built], cwd=SHARE, text=True).splitlines())
    outcomes = []
    for _, step in STEPS:
        status = int(next(lines).split()[1])
        results = OPERATORS[step["call"]]["results"] if "results" in step else []
        if status == CONSTANTS["TX_OK"]:
            outcomes.append([read_result(result["type"], lines) for result in results])
        else:
            outcomes.append({"statuses": [status]})
    assert faults(outcomes) == []
