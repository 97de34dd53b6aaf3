"""Reads what the modules `tensorx` and `tensorx_c` offer from the installed source, a fact a line.

A compiler's own account of a module is private to that compiler, so this reads the declarations.
It knows only the forms that our source uses.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

PUBLIC_MODULES = ["tensorx", "tensorx_c"]
PROCEDURE = re.compile(r"(?!end )(.*?)\b(function|subroutine) (\w+)\((.*?)\)(.*)")
TYPE = re.compile(r"type(, .*)? :: (\w+)")
# These two are passed by keyword, so optional arguments may come before them later.
LAST = ["stat", "errmsg"]


@dataclass
class Module:
    public: set[str] = field(default_factory=set)
    is_private: bool = False
    uses: list[tuple[str, list[str]]] = field(default_factory=list)
    signatures: dict[str, str] = field(default_factory=dict)
    generics: dict[str, list[str]] = field(default_factory=dict)
    values: dict[str, str] = field(default_factory=dict)
    types: dict[str, list[str]] = field(default_factory=dict)


def items(text: str) -> list[str]:
    """Splits at the commas outside parentheses."""
    found, depth = [""], 0
    for letter in text:
        depth += (letter in "([") - (letter in ")]")
        if letter == "," and depth == 0:
            found.append("")
        else:
            found[-1] += letter
    return [item.strip() for item in found if item.strip()]


def declared(line: str) -> dict[str, str]:
    """The type, attributes, shape and value of each name in a declaration."""
    kind, _, names = line.partition(" :: ")
    parts = (re.split(r"(?<=\w)\b", name, maxsplit=1) for name in items(names))
    return {name: kind.replace(", ", " ") + rest for name, rest in parts}


def read_procedure(head: re.Match[str], lines: Iterator[str]) -> str:
    prefix, kind, name, arguments, suffix = head.groups()
    types: dict[str, str] = {}
    for line in iter(lines.__next__, f"end {kind} {name}"):
        types = declared(line) | types
    listed = [f"{each}: {types[each]}" for each in items(arguments) if each not in LAST]
    signature = f"({', '.join(listed)})" + " with stat" * (items(arguments)[-2:] == LAST)
    if kind == "function":
        result = re.search(r"result\((\w+)\)", suffix)
        stated = re.sub(r"\b(recursive|pure|impure|elemental) ", "", prefix).strip()
        signature += f" -> {stated or types[result[1] if result else name]}"
    return signature


def read_modules(source: str) -> dict[str, Module]:
    joined = re.sub(r" *&\n *", " ", re.sub(r"(?m)^ *!.*\n", "", source))
    lines = (line.strip() for line in joined.splitlines())
    modules: dict[str, Module] = {}
    module = Module()
    for line in lines:
        if found := re.fullmatch(r"module (\w+)", line):
            module = modules[found[1]] = Module()
        elif found := re.fullmatch(r"use (\w+)(?:, only: (.*))?", line):
            module.uses.append((found[1], items(found[2] or "")))
        elif found := re.fullmatch(r"interface (\S+)", line):
            module.generics[found[1]] = items(next(lines).removeprefix("module procedure"))
        elif found := TYPE.fullmatch(line):
            module.types[found[2]] = [line, *iter(lines.__next__, f"end type {found[2]}")]
        elif found := PROCEDURE.fullmatch(line):
            module.signatures[found[3]] = read_procedure(found, lines)
        elif line.startswith("public :: "):
            module.public.update(items(line.removeprefix("public :: ")))
        elif re.search(r", (parameter|protected) :: ", line):
            module.values |= declared(line)
        module.is_private |= line == "private"
    return modules


def members(modules: dict[str, Module], owner: str, name: str) -> Iterator[str]:
    """The public fields and bindings of the type `name`, as those of `owner`."""
    module = next(module for module in modules.values() if name in module.types)
    head, *body = module.types[name]
    if parent := re.search(r"extends\((\w+)\)", head):
        yield from members(modules, owner, parent[1])
    is_private = False
    for line in body:
        kind, _, rest = line.partition(" :: ")
        is_private = line == "private" or (is_private and line != "contains")
        if is_private or "private" in kind or kind in ("final", "contains", ""):
            continue
        if kind.startswith(("procedure", "generic")):
            binding, _, targets = rest.partition(" => ")
            for target in items(targets or binding):
                signature = module.signatures[target].replace(f"class({name})", f"class({owner})")
                yield f"procedure {owner}%{binding}{signature}"
        else:
            yield from (f"field {owner}%{key}: {value}" for key, value in declared(line).items())


def offered(modules: dict[str, Module], name: str, only: list[str]) -> Iterator[str]:
    module = modules[name]
    if not module.is_private:
        for used, names in module.uses:
            yield from offered(modules, used, names)
    for each in module.public.intersection(only or module.public):
        if each in module.values:
            yield f"constant {each}: {module.values[each]}"
        if each in module.types:
            yield f"type {each}"
            yield from members(modules, each, each)
        for specific in module.generics.get(each, [each] * (each in module.signatures)):
            home = next(m for m in [module, *modules.values()] if specific in m.signatures)
            yield f"procedure {each}{home.signatures[specific]}"


def facts(prefix: Path) -> list[str]:
    sources = sorted((prefix / "share/tensorx").glob("*.f90"))
    modules = read_modules("".join(file.read_text() for file in sources))
    public = [name for name in [*PUBLIC_MODULES, "tensorx_mpi"] if name in modules]
    return sorted({fact for name in public for fact in offered(modules, name, [])})


def still_holds(old: str, current: list[str]) -> bool:
    """A procedure may gain optional arguments after those that it had."""
    if old in current:
        return True
    found = re.fullmatch(r"(procedure .*)(\)(?: with stat)?(?: -> .*)?)", old)
    if not found:
        return False
    start, end = found.groups()
    added = (
        new[len(start) : -len(end)]
        for new in current
        if new.startswith(start) and new.endswith(end)
    )
    return any(all(" optional" in each for each in items(more)) for more in added)
