"""Every entry of the operator table exists in every language.

Each language's own tools are asked, about the table's names and about one that is in no table.
"""

import ctypes
import json
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
FILES = [ROOT / "operators.table", *ROOT.glob("operators/*.table")]
TABLE = "".join(file.read_text() for file in FILES)
PREFIX = Path(os.environ["TENSORX_PREFIX"])
API = json.loads((PREFIX / "share/tensorx/api.json").read_text())
ABSENT = "no_such_operator"

# Each name, written or derived, and whether it has a receiver.
ENTRIES = {
    entry["name"]: any(parameter["name"] == "self" for parameter in entry["parameters"])
    for entry in API["operators"]
}
ASKED = ENTRIES | {ABSENT: True}


def output_of(command, source):
    result = subprocess.run(command, input=source, capture_output=True, text=True, timeout=600)
    return result.stdout + result.stderr


def refused_lines(compiler, language, source):
    """The names on whose lines the compiler finds an error. Line 1 is the first name's."""
    command = [*shlex.split(compiler), f"-I{PREFIX}/include", "-fsyntax-only", "-x", language, "-"]
    lines = re.findall(r"^names:(\d+):\d+: error", output_of(command, source), re.M)
    return {list(ASKED)[int(line) - 1] for line in lines}


def missing_from_the_c_library(_):
    library = ctypes.CDLL(str(PREFIX / "lib/libtensorx.so.1"))
    return {name for name in ASKED if not hasattr(library, f"tx_{name}")}


def missing_from_the_c_header(_):
    uses = "".join(f"(void)&tx_{name};\n" for name in ASKED)
    source = f'#include <tensorx/tensorx.h>\nvoid use(void) {{\n#line 1 "names"\n{uses}}}\n'
    return refused_lines(os.environ.get("CC", "cc"), "c", source)


def missing_from_cpp(_):
    # A using-declaration names a function whatever its overloads.
    uses = "".join(
        f"struct has_{name} : tx::Tensor {{ using tx::Tensor::{name}; }};\n"
        if is_method
        else f"namespace has_{name} {{ using tx::{name}; }}\n"
        for name, is_method in ASKED.items()
    )
    source = f'#include <tensorx/tensorx.hpp>\n#line 1 "names"\n{uses}'
    return refused_lines(os.environ.get("CXX", "c++") + " -std=c++17", "c++", source)


def missing_from_rust(folder):
    # A link in a doc names a generic function without its types.
    # `clone` is the handle's own, so the operator has another name.
    links = "//! [`tensorx::Tensor::clone_elements()`]\n" + "".join(
        f"//! [`tensorx::Tensor::{name}()`]" + ("\n" if is_method else f" [`tensorx::{name}()`]\n")
        for name, is_method in ASKED.items()
    )
    rlib = Path(os.environ["TENSORX_RLIB"])
    command = ["rustdoc", "--edition=2024", "-", "-o", folder]
    command += [f"--extern=tensorx={rlib}", f"-Ldependency={rlib.parent / 'deps'}"]
    output = output_of(command, links + "pub use tensorx::Tensor as _;")
    broken = re.findall(r"unresolved link to `[\w:]*?(\w+)`", output)
    assert "clone_elements" not in broken
    return {name for name, is_method in ASKED.items() if broken.count(name) == 2 - is_method}


def missing_from_python(_):
    import tensorx

    return {
        name
        for name, is_method in ASKED.items()
        if not callable(getattr(tensorx, name, None))
        or (is_method and not hasattr(tensorx.Tensor, name))
    }


def missing_from_julia(_):
    program = """
        using TensorX
        for line in eachline()
            name = Symbol(replace(line, r"_$" => "!"))
            Base.ispublic(TensorX, name) && isdefined(TensorX, name) &&
                parentmodule(getglobal(TensorX, name)) === TensorX || println("missing ", line)
        end
    """
    command = [os.environ["JULIA"], "--startup-file=no", "-O0", "--compile=min", "-e", program]
    return set(re.findall(r"^missing (\w+)", output_of(command, "\n".join(ASKED)), re.M))


def missing_from_fortran(folder):
    # Each `use` statement reads the whole module, so the names go in batches.
    groups = ([*ASKED][at : at + 200] for at in range(0, len(ASKED), 200))
    uses = "".join("use tensorx, only: tx_" + ", &\ntx_".join(names) + "\n" for names in groups)
    (folder / "names.f90").write_text(f"{uses}end\n")
    modules = f"-I{os.environ['TENSORX_FORTRAN_BUILD']}"
    command = [os.environ["FC"], modules, "-fsyntax-only", folder / "names.f90"]
    return set(re.findall(r"Symbol .tx_(\w+). referenced", output_of(command, "")))


def test_no_entry_of_the_table_is_overlooked():
    lines = [line for line in TABLE.splitlines() if line and line[0] not in "/#|"]
    written = {line.split("(")[0] for line in lines if not line.startswith("enum ")}
    assert len(written) == len(lines) - len(API["enums"]) > 0
    assert written <= set(ENTRIES)


def test_api_json_has_every_export_and_no_other():
    command = [
        "nm",
        "--dynamic",
        "--defined-only",
        "--just-symbols",
        PREFIX / "lib/libtensorx.so.1",
    ]
    exported = {name for name in output_of(command, "").split() if name.startswith("tx_")}
    assert {function["name"] for function in API["functions"]} == exported


def c_type(described):
    if "pointer" in described:
        return f"__typeof__({c_type(described['pointer'])}) {'const' * described['const']} *"
    if "callback" in described:
        types = ", ".join(c_type(parameter["type"]) for parameter in described["callback"])
        return f"__typeof__({c_type(described['returns'])} (*)({types or 'void'}))"
    if "array" in described:
        return f"__typeof__({c_type(described['array'])}[{described['length']}])"
    return "struct " * described["name"].startswith("DLManaged") + described["name"]


def test_the_compiler_agrees_with_api_json():
    def same(expression, described):
        return f"__builtin_types_compatible_p(__typeof__({expression}), {c_type(described)})"

    facts = [
        same(f"&{f['name']}", {"callback": f["parameters"], "returns": f["returns"]})
        for f in API["functions"]
    ]
    facts += [
        f"(intptr_t){c['name']} == {c['value']}"
        for c in API["constants"]
        if type(c["value"]) is int
    ]
    for struct in API["types"]:
        facts += [
            same(f"(({struct['name']} *)0)->{f['name']}", f["type"])
            for f in struct.get("fields", [])
        ]
    source = "".join(f'_Static_assert({fact}, "");\n' for fact in facts)
    command = ["cc", f"-I{PREFIX}/include", "-fsyntax-only", "-xc", "-"]
    assert output_of(command, f"#include <tensorx/tensorx.h>\n{source}") == ""


def test_api_json_says_who_owns_what():
    functions = {function["name"]: function["parameters"] for function in API["functions"]}

    def usage(name):
        return [(parameter["role"], parameter.get("ownership")) for parameter in functions[name]]

    read, given = ("value", "borrowed"), ("output", "given")
    assert usage("tx_release") == [("value", "taken")]
    assert usage("tx_from_dlpack") == [("value", "taken"), given]
    assert usage("tx_shape") == [read, ("output", "lent")]
    assert usage("tx_flip") == [read, ("list", "borrowed"), ("length", None), given]
    assert usage("tx_take_list") == [("buffer", "given"), ("capacity", None), ("output", None)]
    assert usage("tx_wrap")[:2] == [("value", "kept"), ("list", "borrowed")]
    assert usage("tx_copy_to_data")[2] == ("output", None)
    for entry in API["operators"]:
        names = [name for parameter in entry["parameters"] for name in parameter["c"]]
        assert [p["name"] for p in functions[entry["function"]]][: len(names)] == names


@pytest.mark.parametrize(
    ("name", "lengths"),
    [
        ("tx_wrap", {"shape": "ndim", "strides_or_null": "ndim"}),
        ("tx_to_sparse", {"blocksize_or_null": "blocksize_count"}),
        ("tx_weights_from_bytes", {"bytes": "size"}),
        (
            "tx_gradients",
            {"buffer": "capacity"}
            | {n: f"{n}_count" for n in ("outputs", "inputs", "grad_outputs")},
        ),
        ("tx_doctor", {"buffer": "capacity"}),
        (
            "tx_attach_backward",
            {"inputs": "input_count", "outputs": "output_count", "out": "output_count"},
        ),
        (
            "tx_backward_fn",
            dict.fromkeys(["inputs", "grad_inputs"], "input_count")
            | dict.fromkeys(["outputs", "grad_outputs"], "output_count"),
        ),
    ],
)
def test_api_json_says_how_long_each_list_is(name, lengths):
    (item,) = (item for item in API["functions"] + API["types"] if item["name"] == name)
    parameters = item.get("parameters") or item["type"]["callback"]
    assert {p["name"]: p["length"] for p in parameters if "length" in p} == lengths


@pytest.mark.parametrize(
    "missing",
    [
        missing_from_rust,
        missing_from_the_c_library,
        missing_from_the_c_header,
        missing_from_cpp,
        missing_from_python,
        missing_from_julia,
        missing_from_fortran,
    ],
)
def test_only_the_made_up_name_is(missing, tmp_path):
    assert missing(tmp_path) == {ABSENT}
