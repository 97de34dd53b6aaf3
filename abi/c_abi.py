"""Reads the C ABI of an install, as one fact a line.

The declarations come from the preprocessed header, and the numbers from the C compiler.
"""

import os
import re
import shlex
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from pycparser import c_ast, c_generator, c_parser  # type: ignore[import-untyped]

HEADER = "tensorx/tensorx.h"
# The parser need only know that these name types.
STANDARD_TYPES = ["bool", "size_t", "ptrdiff_t", "intptr_t", "uintptr_t"] + [
    f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)
]
# The one constant that is meant to change.
REVISION = "TX_ABI_VERSION"
PRIVATE = "TX_PRIVATE_"


def facts(prefix: Path) -> list[str]:
    """Everything that a program built against `prefix` may rely on."""
    library = prefix / "lib/libtensorx.so.1"
    (soname,) = re.findall(r"soname: \[(.*)\]", output("readelf", "--dynamic", library))
    exported = output("nm", "--dynamic", "--defined-only", "--just-symbols", library).split()
    with tempfile.TemporaryDirectory() as scratch:
        text = preprocessed(prefix, Path(scratch))
        code = "".join(f"typedef int {name};" for name in STANDARD_TYPES)
        tree = c_parser.CParser().parse(code + re.sub(r"(?m)^#.*", "", text))
        nodes = tree.ext[len(STANDARD_TYPES) :]
        probes = [*constant_probes(text), *(p for node in nodes for p in layout_probes(node))]
        measured = run_probes(probes, prefix, Path(scratch))
    declared = [fact for node in nodes for fact in declarations(node, exported)]
    return [f"soname {soname}", *measured, *declared]


def output(*command: str | Path, source: str | None = None) -> str:
    environment = os.environ | {"LC_ALL": "C"}
    return subprocess.check_output(command, input=source, text=True, env=environment)


def compile_c(source: str, prefix: Path, *options: str | Path) -> str:
    compiler = shlex.split(os.environ.get("CC", "cc"))
    return output(*compiler, "-std=c99", f"-I{prefix}/include", *options, "-xc", "-", source=source)


def preprocessed(prefix: Path, scratch: Path) -> str:
    """The header with its `#define`s, and with nothing from the standard headers."""
    for name in re.findall(r"#include <(\w+\.h)>", (prefix / "include" / HEADER).read_text()):
        (scratch / name).touch()
    return compile_c(f"#include <{HEADER}>", prefix, "-E", "-dD", "-nostdinc", f"-I{scratch}")


def public_macros(text: str) -> Iterator[tuple[str, str, str]]:
    """Each one's name, parameters and body. The private macros in a body are expanded."""
    private = "".join(re.findall(rf"(?m)^#define {PRIVATE}.*\n", text))
    public = re.findall(rf"(?m)^#define (?!{PRIVATE})(TX_\w+)(\(.*?\))? *(.*)", text)
    uses = "".join(f"@{body}\n" for _, _, body in public if PRIVATE in body)
    expanded = iter(compile_c(private + uses, Path(), "-E", "-P").split("@")[1:])
    for name, parameters, body in public:
        yield name, parameters, next(expanded) if PRIVATE in body else body


def constant_probes(text: str) -> Iterator[str]:
    for name, parameters, body in public_macros(text):
        if name == REVISION:
            yield f'puts("constant {name}");'
        elif parameters or "{" in body or "_LITERAL(" in body:
            yield f'puts("macro {name}{parameters} = {body.strip()}");'
        else:
            yield f'printf("constant {name} = %lld\\n", (long long)({name}));'


def layout_probes(node: c_ast.Node) -> Iterator[str]:
    if isinstance(node, c_ast.Typedef):
        name, struct = node.name, getattr(node.type, "type", None)
    else:
        name, struct = f"struct {getattr(node.type, 'name', '')}", node.type
    if not isinstance(struct, c_ast.Struct) or not struct.decls:
        return
    # A struct that starts with its size may grow at its end.
    if struct.decls[0].name != "size":
        yield f'printf("struct {name}: %zu bytes\\n", sizeof({name}));'
        # A field that fits in padding would move nothing, yet old callers leave it unset.
        yield f'puts("struct {name}: {len(struct.decls)} fields");'
    for field in struct.decls:
        fact = f"field {name}.{field.name}: {spelling(field.type)} at %zu"
        yield f'printf("{fact}\\n", offsetof({name}, {field.name}));'


def run_probes(probes: list[str], prefix: Path, scratch: Path) -> list[str]:
    lines = ["#include <stdio.h>", f"#include <{HEADER}>", "int main(void) {", *probes, "}"]
    compile_c("\n".join(lines), prefix, "-o", scratch / "probe")
    return output(scratch / "probe").splitlines()


def declarations(node: c_ast.Node, exported: list[str]) -> Iterator[str]:
    if isinstance(node, c_ast.Typedef):
        is_struct = isinstance(getattr(node.type, "type", None), c_ast.Struct)
        yield f"type {node.name}: {'struct' if is_struct else spelling(node.type)}"
    elif isinstance(node, c_ast.Decl) and node.name in exported:
        yield f"function {node.name}: {spelling(node.type)}"


def spelling(declarator: c_ast.Node) -> str:
    """The type as C writes it, without the names of parameters."""
    forget_names(declarator)
    return str(c_generator.CGenerator().visit(c_ast.Typename(None, [], None, declarator)))


def forget_names(node: c_ast.Node) -> None:
    if isinstance(node, c_ast.TypeDecl):
        node.declname = None
    for child in node:
        forget_names(child)


def still_holds(old: str, current: list[str]) -> bool:
    """A fact is there or it is not. Only a macro may be spelled anew, if it expands as before."""
    if old in current:
        return True
    macros = dict(fact[6:].split(" = ", 1) for fact in current if fact.startswith("macro "))
    head, _, body = old.removeprefix("macro ").partition(" = ")
    if not old.startswith("macro ") or head not in macros:
        return False
    others = "".join(f"#define {name} {text}\n" for name, text in macros.items() if name != head)
    expanded = compile_c(f"{others}{body} @ {macros[head]}", Path(), "-E", "-P")
    before, now = "".join(expanded.split()).split("@")
    return before == now
