"""Reads the public declarations of the C++ headers, as one fact a line, with clang's parser.

CXXFLAGS must lead it to what the adapters include: Kokkos, Python, pybind11 and nanobind.
"""

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from c_abi import output
from clang import cindex  # type: ignore[import-untyped]

KIND = cindex.CursorKind
CLASSES = (KIND.CLASS_DECL, KIND.STRUCT_DECL, KIND.CLASS_TEMPLATE)
FUNCTIONS = (
    KIND.FUNCTION_DECL,
    KIND.FUNCTION_TEMPLATE,
    KIND.CXX_METHOD,
    KIND.CONSTRUCTOR,
    KIND.CONVERSION_FUNCTION,
)
ALIASES = (KIND.TYPE_ALIAS_DECL, KIND.TYPEDEF_DECL)
HIDDEN = (cindex.AccessSpecifier.PRIVATE, cindex.AccessSpecifier.PROTECTED)


def facts(prefix: Path) -> list[str]:
    """Each header of the install, and everything that they declare in `tx` but not in `detail`."""
    headers = sorted(file.name for file in (prefix / "include/tensorx").glob("*.hpp"))
    # Two headers may not meet in one program, but their declarations can.
    source = "".join(f"#include <tensorx/{name}>\n" for name in ["tensorx.hpp", *headers])
    builtin = output(*shlex.split(os.environ.get("CXX", "c++")), "-print-file-name=include").strip()
    flags = ["-std=c++17", f"-I{prefix}/include", *shlex.split(os.environ.get("CXXFLAGS", ""))]
    unit = cindex.Index.create().parse(
        "all.cpp",
        [*flags, "-idirafter", builtin, "-ferror-limit=0"],
        [("all.cpp", source)],
        cindex.TranslationUnit.PARSE_SKIP_FUNCTION_BODIES,
    )
    for problem in unit.diagnostics:
        # gcc's own headers use builtins that clang lacks, and no declaration of ours needs them.
        is_ours = str(problem.location.file).startswith(str(prefix))
        if problem.severity >= (problem.Error if is_ours else problem.Fatal):
            raise SystemExit(f"cannot read the C++ headers: {problem}")
    spaces = (node for node in unit.cursor.get_children() if node.spelling == "tx")
    declared = {fact for space in spaces for fact in describe("", space)}
    return [*(f"header {name}" for name in headers), *declared]


def describe(scope: str, node: cindex.Cursor) -> Iterator[str]:
    name = scope + re.sub(r"(?<=\w)<.*>$", "", node.spelling).replace(" ", "_")
    if node.access_specifier in HIDDEN or node.spelling == "detail":
        return
    if node.kind in (KIND.NAMESPACE, KIND.ENUM_DECL, *CLASSES):
        if node.kind != KIND.NAMESPACE:
            yield f"type {name}"
        for child in node.get_children():
            yield from describe(f"{name}.", child)
    elif node.kind == KIND.FRIEND_DECL:
        # Any friend but an operator is declared again where it belongs.
        for child in node.get_children():
            if child.spelling.startswith("operator"):
                yield from describe(scope, child)
    elif node.kind == KIND.CXX_BASE_SPECIFIER:
        yield f"type {scope[:-1]} is a {node.type.spelling}"
    elif node.kind == KIND.ENUM_CONSTANT_DECL:
        yield f"constant {name} = {node.enum_value}"
    elif node.kind in ALIASES:
        yield f"alias {name}: {node.underlying_typedef_type.spelling}"
    elif node.kind in (KIND.FIELD_DECL, KIND.VAR_DECL):
        yield f"value {name}: {node.type.spelling}"
    elif node.kind in FUNCTIONS and is_callable_declaration(node):
        yield from signature(name, node)


def is_callable_declaration(node: cindex.Cursor) -> bool:
    """A method's definition outside its class only repeats what the class says."""
    is_repeated = node.semantic_parent.kind in CLASSES and node.lexical_parent.kind not in CLASSES
    return not is_repeated and node.availability != cindex.AvailabilityKind.NOT_AVAILABLE


def signature(name: str, function: cindex.Cursor) -> Iterator[str]:
    """Its type, and the default of each parameter that has one."""
    parameters = [node for node in function.get_children() if node.kind == KIND.PARM_DECL]
    defaults = []
    for parameter in parameters:
        tokens = [token.spelling for token in parameter.get_tokens()]
        defaults.append("".join(tokens[tokens.index("=") + 1 :]) if "=" in tokens else "_")
    words = "static " * function.is_static_method() + "explicit " * function.is_explicit_method()
    given = f" with {'; '.join(defaults)}" if set(defaults) - {"_"} else ""
    yield f"function {name}: {words}{function.type.spelling}{given}"


def still_holds(old: str, current: list[str]) -> bool:
    """Whether it is there, or is a function that has only gained defaults."""
    if old in current:
        return True
    declaration, _, defaults = old.partition(" with ")
    for fact in current:
        if fact.startswith(f"{declaration} with "):
            pairs = zip(defaults.split("; "), fact.partition(" with ")[2].split("; "), strict=False)
            return all(before in ("", "_", after) for before, after in pairs)
    return False
