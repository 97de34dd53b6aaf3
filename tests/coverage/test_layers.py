"""Lints on how the bindings are built: through the table, and without circles."""

import graphlib
import re
from pathlib import Path

import pytest

BINDINGS = Path(__file__).resolve().parents[2] / "bindings"
# Each binding's source, the files of its own `call`, and what else would call by name.
SOURCES = {
    "python": (["src/**/*.rs", "tensorx/*.py"], {"call.rs"}, r"\bcall\(\s*[\"']|\bOperator\("),
    "cpp": (["include/**/*.hpp"], {"call.hpp", "value.hpp"}, r"\bcall(<.*>)?\(\s*\"|\bOperator\b"),
    "julia": (["src/*.jl", "ext/*.jl"], {"call.jl"}, r"\bcall(_with)?\((?!program)"),
    "fortran": (["src/*.f90"], {"call.f90", "tensorx.f90"}, r"tx_call(_list)?\("),
}
BY_NAME = r"\btx_(call|operator_find|operator_call)\b|aten::"


def code_of(file):
    return re.sub(r'""".*?"""|(//|# |!>)[^\n]*', "", file.read_text(), flags=re.S)


@pytest.mark.parametrize("language", SOURCES)
def test_only_a_bindings_own_call_names_an_operator_by_string(language):
    patterns, own_call, native = SOURCES[language]
    files = [file for pattern in patterns for file in (BINDINGS / language).glob(pattern)]
    written = [file for file in files if "generated" not in file.parts]
    calling = {file.name for file in written if re.search(f"{BY_NAME}|{native}", code_of(file))}
    assert calling and calling <= own_call


def test_the_python_modules_files_do_not_import_each_other_in_a_circle():
    source = BINDINGS / "python/src"
    files = [*source.glob("*.rs"), *source.glob("generated/*.rs")]
    modules = {file.stem: code_of(file) for file in files if file.stem != "lib"}
    modules["dispatch"] = "".join(map(code_of, source.glob("dispatch/*.rs")))
    imports = {}
    for name, code in modules.items():
        used = ",".join(re.findall(r"crate::(\{[^}]*\}|\w+)", code))
        imports[name] = set(re.findall(r"\w+", used)) & set(modules) - {name}
    order = list(graphlib.TopologicalSorter(imports).static_order())
    assert order.index("tensor") < order.index("calls") < order.index("arithmetic")
