"""Replays the file through the header's functions."""

from conformance_file import (
    CASES,
    ENUMS,
    INT_LIST_KINDS,
    OPERATORS,
    TENSOR_KINDS,
    TENSOR_LIST_KINDS,
)
from program import (
    arguments_of,
    bits,
    carrier,
    compile_with,
    listed,
    names_of,
    outcomes_of,
    quoted,
    words,
)

PLAIN_TYPES = {
    **{"bool": "bool", "float": "double", "scalar": "tx_scalar"},
    **{"dtype": "tx_dtype", "device": "tx_device"},
}


def real(value):
    return f"real_of({bits(value)}u)"


def integer(value):
    return "INT64_MIN" if value == -(2**63) else f"{value}u" if value >= 2**63 else str(value)


def constant(enum, name):
    spelling = {"batchmean": "batch_mean"}.get(name, name).removesuffix("_format")
    return f"TX_{enum}_{spelling}".upper()


def array(c_type, items):
    return f"({c_type}[]){{{listed(items) or 0}}}"


def plain(kind, value):
    if kind == "scalar":
        ((tag, number),) = value.items()
        return f"tx_{tag}({listed(number, real) if tag == 'complex' else plain(tag, number)})"
    if kind in ENUMS:
        return constant(kind, value)
    forms = {
        "bool": lambda: str(value).lower(),
        "float": lambda: real(value),
        "dtype": lambda: f"TX_{value.upper()}",
        "device": lambda: f"device_named({quoted(value)})",
    }
    return forms.get(kind, lambda: integer(value))()


def argument(parameter, value):
    kind = parameter["type"]
    if value is None:
        return "NULL, 0" if len(parameter["c"]) == 2 else "NULL"
    if kind in TENSOR_KINDS:
        return value
    if kind in TENSOR_LIST_KINDS:
        return f"{array('tx_tensor *', [name or 'NULL' for name in value])}, {len(value)}"
    if kind in INT_LIST_KINDS:
        return f"{array('int64_t', value)}, {len(value)}"
    if kind == "floats":
        return f"{array('double', map(real, value))}, {len(value)}"
    if kind == "options":
        return listed(plain(*item) for item in value.items())
    if kind in ("string", "generator"):
        return quoted(value) if kind == "string" else f"seeded({value['seed']}u)"
    if parameter.get("optional"):
        return array(PLAIN_TYPES.get(kind, "int64_t"), [plain(kind, value)])
    return plain(kind, value)


def statements(step, number):
    args = [argument(parameter, value) for parameter, value, _ in arguments_of(step)]
    prints = []
    for at, result in enumerate(OPERATORS[step["call"]]["results"]):
        kind, name = result["type"], f"r{number}_{at}"
        if kind in TENSOR_LIST_KINDS or kind == "string":
            args.append("text, sizeof text, &count" if kind == "string" else "list, 64, &count")
            prints.append("print_list();")
            continue
        is_tensor = kind in TENSOR_KINDS
        yield f"{'tx_tensor *' if is_tensor else PLAIN_TYPES.get(kind, 'int64_t')} {name};"
        args.append(f"&{name}")
        prints.append(f"print_{'tensor' if is_tensor else kind}({name});")
    args += ["&weights"] * (step["call"] == "weights_open")
    shown = ' printf(", "); '.join(prints) if "results" in step else ""
    yield f'if (succeeds(tx_{step["call"]}({listed(args)}))) {{ printf("["); {shown} puts("]"); }}'
    for at, result in enumerate(OPERATORS[step["call"]]["results"]):
        if result["type"] in TENSOR_KINDS:
            yield f"hold(r{number}_{at});"
    yield from (f"tx_tensor *{name} = r{number}_{at};" for at, name in names_of(step))


def source():
    yield '#include "replay.h"'
    for number, case in enumerate(CASES):
        yield f"static void case{number}(void) {{"
        for name, t in case["inputs"].items():
            args = [
                array("uint64_t", [f"{word}u" for word in words(t)]),
                plain("dtype", carrier(t["dtype"])),
                array("int64_t", t["shape"]),
                array("int64_t", t["strides"]) if "strides" in t else "NULL",
                len(t["shape"]),
                int("read_only" in t),
                plain("dtype", t["dtype"]),
            ]
            yield f"tx_tensor *{name} = input({listed(args)});"
        for at, step in enumerate(case["steps"]):
            yield from statements(step, at)
        yield "end_case();\n}"
    yield f"int main(void) {{ {' '.join(f'case{n}();' for n in range(len(CASES)))} }}\n"


def outcomes(folder):
    (folder / "replay.c").write_text("\n".join(source()))
    compile_with("CC", "cc", "-std=c99", folder / "replay.c", "-o", folder / "replay")
    return outcomes_of(folder / "replay")
