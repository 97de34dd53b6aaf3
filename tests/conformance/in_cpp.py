"""Replays the file through the methods of `tx::Tensor` and the functions of `tx`."""

from conformance_file import CASES, ENUMS, INT_LIST_KINDS, TENSOR_KINDS, TENSOR_LIST_KINDS
from in_c import constant, integer, real
from program import (
    arguments_of,
    camel,
    carrier,
    compile_with,
    listed,
    names_of,
    outcomes_of,
    quoted,
    words,
)


def argument(kind, value, is_optional=False):
    if value is None:
        return "nullptr" if kind == "generator" else "std::nullopt"
    if kind in TENSOR_KINDS:
        return value
    if kind in TENSOR_LIST_KINDS:
        return f"{{{listed(name or 'std::nullopt' for name in value)}}}"
    if kind in INT_LIST_KINDS or kind == "floats":
        return f"{{{listed(value, real if kind == 'floats' else str)}}}"
    if kind in ("sampling", "border"):
        return constant(kind, value)
    if kind in ENUMS:
        return f"tx::{camel(kind)}::{value.replace('batchmean', 'batch_mean')}"
    forms = {
        "scalar": lambda: argument(*next(iter(value.items()))),
        "options": lambda: f"{{{listed(argument(*item) for item in value.items())}}}",
        "bool": lambda: str(value).lower(),
        "float": lambda: real(value),
        "complex": lambda: f"std::complex<double>({listed(value, real)})",
        "dtype": lambda: f"tx::{value}".replace("bool", "bool_"),
        "device": lambda: f"tx::Device::from_name({quoted(value)})",
        "string": lambda: quoted(value),
        "generator": lambda: f"{'&' * is_optional}seeded({value['seed']}u)",
    }
    return forms.get(kind, lambda: integer(value))()


def statements(step):
    given = arguments_of(step)
    while given and not given[-1][2]:
        given.pop()
    args = [argument(each["type"], value, "optional" in each) for each, value, _ in given]
    place = f"{args.pop(0)}." if "self" in step["arguments"] else "tx::"
    call = f"{place}{step['call'].replace('weights_open', 'load_weights')}({listed(args)})"
    yield from (f"tx::Tensor {name};" for _, name in names_of(step))
    yield "try {"
    yield f"const auto r = {call};" if step.keys() & {"results", "names"} else f"(void){call};"
    yield 'printf("["); print(r); puts("]");' if "results" in step else 'puts("[]");'
    for at, name in names_of(step):
        yield f"{name} = {f'std::get<{at}>(r)' if len(step['names']) > 1 else 'r'};"
    yield "} catch (const tx::Error& error) { print_failure(error.status()); }"


def source():
    yield '#include "replay.hpp"'
    for number, case in enumerate(CASES):
        yield f"static void case{number}() {{"
        for name, t in case["inputs"].items():
            args = [
                f"{{{listed(f'{word}u' for word in words(t))}}}",
                argument("dtype", carrier(t["dtype"])),
                argument("ints", t["shape"]),
                argument("ints", t.get("strides", [])),
                argument("bool", "read_only" in t),
                argument("dtype", t["dtype"]),
            ]
            yield f"const tx::Tensor {name} = input({listed(args)});"
        for step in case["steps"]:
            yield from statements(step)
        yield "}"
    cases = " ".join(f"case{n}();" for n in range(len(CASES)))
    yield f"int main() {{ {cases} return tx::live_tensor_count() != 0; }}\n"


def outcomes(folder):
    (folder / "replay.cpp").write_text("\n".join(source()))
    compile_with("CXX", "c++", "-std=c++17", folder / "replay.cpp", "-o", folder / "replay")
    return outcomes_of(folder / "replay")
