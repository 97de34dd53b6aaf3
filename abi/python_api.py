"""Reads the public names of a Python package from its stubs and sources, as one fact a line."""

import ast
from collections.abc import Iterator
from inspect import Parameter
from pathlib import Path

POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
# Bases that only share code, and that no program can name.
HIDDEN_BASES = {"ThreadMode"}


def facts(package: Path) -> list[str]:
    """Each public name of the package and of its public modules, with its parameters."""
    modules = {package.name: package}
    for file in package.glob("[!_]*.py*"):
        modules[f"{package.name}.{file.stem}"] = file.with_suffix("")
    # A private module that the package offers under a public name: `fft = _fft`.
    for name, nodes in exports(package).items():
        match nodes:
            case [ast.Assign(value=ast.Name(id=stem))] if (package / f"{stem}.py").is_file():
                modules[f"{package.name}.{name}"] = package / stem
    return [
        fact
        for module, path in modules.items()
        for name, nodes in exports(path).items()
        for node in nodes
        for fact in describe(f"{module}.{name}", node)
    ]


def is_public(name: str) -> bool:
    if name in ("__all__", "__slots__", "TYPE_CHECKING"):
        return False
    return not name.startswith("_") or name.endswith("__")


def source_of(module: Path) -> Path:
    """The file that a type checker would read."""
    stems = (module / "__init__", module)
    files = (stem.with_suffix(suffix) for stem in stems for suffix in (".pyi", ".py"))
    return next(file for file in files if file.is_file())


def as_type_checked(body: list[ast.stmt]) -> list[ast.stmt]:
    """The statements, with those under `if TYPE_CHECKING` among them."""
    statements = []
    for node in body:
        if isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING"):
            statements += node.body
        else:
            statements.append(node)
    return statements


def exports(module: Path) -> dict[str, list[ast.stmt]]:
    """What defines each public name: several statements if it is overloaded."""
    file = source_of(module)
    body = as_type_checked(ast.parse(file.read_text()).body)
    names, imported = definitions(body), {}
    for node in body:
        if not isinstance(node, ast.ImportFrom) or node.level == 0:
            continue
        origin = file.parents[node.level - 1].joinpath(*(node.module or "").split("."))
        offered = exports(origin) if node.module else {}
        for alias in node.names:
            if alias.name == "*":
                names = offered | names
            else:
                imported[alias.asname or alias.name] = offered.get(alias.name, [node])
                if alias.asname == alias.name:
                    names[alias.name] = imported[alias.name]
    for node in names.get("__all__", []):
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            known = imported | names
            return {name: known.get(name, [node]) for name in ast.literal_eval(node.value)}
    return {name: nodes for name, nodes in names.items() if is_public(name)}


def definitions(body: list[ast.stmt]) -> dict[str, list[ast.stmt]]:
    found: dict[str, list[ast.stmt]] = {}
    for node in body:
        match node:
            case (
                ast.FunctionDef(name=name)
                | ast.ClassDef(name=name)
                | ast.AnnAssign(target=ast.Name(id=name))
                | ast.Assign(targets=[ast.Name(id=name)])
            ):
                found.setdefault(name, []).append(node)
    return found


def is_property(function: ast.FunctionDef) -> bool:
    return any(ast.unparse(d).endswith(("property", ".setter")) for d in function.decorator_list)


def describe(name: str, node: ast.stmt) -> Iterator[str]:
    if isinstance(node, ast.ClassDef):
        yield f"class {name}"
        bases = map(ast.unparse, node.bases)
        yield from (f"class {name} is a {base}" for base in bases if base not in HIDDEN_BASES)
        for member, nodes in definitions(node.body).items():
            for inner in nodes if is_public(member) else []:
                yield from describe(f"{name}.{member}", inner)
    elif not isinstance(node, ast.FunctionDef) or is_property(node):
        yield f"value {name}"
    else:
        # Annotations may widen as the library takes more, so they are not recorded.
        for argument in ast.walk(node.args):
            if isinstance(argument, ast.arg):
                argument.annotation = None
        yield f"def {name}({ast.unparse(node.args)})"


def parameters(fact: str) -> list[Parameter]:
    """Those of a `def` fact, each default as its source text."""
    function = ast.parse(f"def f{fact[fact.index('(') :]}: ...").body[0]
    assert isinstance(function, ast.FunctionDef)
    given = function.args
    ordered = given.posonlyargs + given.args
    pairs = zip(reversed(ordered), reversed(given.defaults), strict=False)
    keywords = zip(given.kwonlyargs, given.kw_defaults, strict=True)
    defaults = {a.arg: ast.unparse(value) for a, value in (*pairs, *keywords) if value}
    kinds = {
        Parameter.POSITIONAL_ONLY: given.posonlyargs,
        Parameter.POSITIONAL_OR_KEYWORD: given.args,
        Parameter.VAR_POSITIONAL: [given.vararg] if given.vararg else [],
        Parameter.KEYWORD_ONLY: given.kwonlyargs,
        Parameter.VAR_KEYWORD: [given.kwarg] if given.kwarg else [],
    }
    return [
        Parameter(argument.arg, kind, default=defaults.get(argument.arg, Parameter.empty))
        for kind, arguments in kinds.items()
        for argument in arguments
    ]


def takes_every_call(old: list[Parameter], new: list[Parameter]) -> bool:
    by_position = dict(enumerate(p for p in new if p.kind in POSITIONAL))
    by_name = {p.name: p for p in new if p.kind not in (Parameter.POSITIONAL_ONLY, *VARIADIC)}
    kept = set()
    for position, before in enumerate(old):
        if before.kind in VARIADIC:
            if not any(p.kind == before.kind for p in new):
                return False
            # A new positional parameter would take what went to `*args`.
            if before.kind == Parameter.VAR_POSITIONAL and position in by_position:
                return False
            continue
        is_named = before.kind != Parameter.POSITIONAL_ONLY
        after = by_name.get(before.name) if is_named else by_position.get(position)
        if after is None or before.default not in (Parameter.empty, after.default):
            return False
        if before.kind in POSITIONAL and after is not by_position.get(position):
            return False
        kept.add(after.name)
    added = (p for p in new if p.name not in kept and p.kind not in VARIADIC)
    return all(p.default is not Parameter.empty for p in added)


def still_holds(old: str, current: list[str]) -> bool:
    """Whether it is there, or is a function that has only gained optional parameters."""
    if old in current or not old.startswith("def "):
        return old in current
    same_name = (fact for fact in current if fact.startswith(old[: old.index("(") + 1]))
    return any(takes_every_call(parameters(old), parameters(fact)) for fact in same_name)
