"""Proposes entries for the operator table from the schemas of this Python's PyTorch.

Each needs a doc, and a look at PyTorch's Python function, which decides the defaults and checks.
"""

import argparse
import json
import re
from pathlib import Path
from typing import Any

import torch

TYPES = {
    "Tensor": "tensor",
    "List[Tensor]": "tensors",
    "List[Optional[Tensor]]": "index_tensors",
    "List[int]": "ints",
    "List[float]": "floats",
    "number": "scalar",
    "str": "string",
    "ScalarType": "dtype",
    "Device": "device",
    "Layout": "layout",
    "MemoryFormat": "memory_format",
    "Generator": "generator",
    **{name: name for name in ("int", "float", "bool")},
}
# The role that a name suggests for a type.
ROLES = [
    ("int", r"dim\d?|\w+_dim|dimension", "dim"),
    ("int", "reduction", "reduction"),
    ("ints", r"dims?", "dims"),
    ("ints", r"size|\w*shape", "shape"),
    ("tensor", "index|indices", "indices"),
]


def type_of(value: Any) -> str:
    """The table's type. A `KeyError` means that it has none."""
    declared = str(value.real_type).replace("SymInt", "int")
    optional = re.fullmatch(r"Optional\[(.*)\]", declared)
    plain = TYPES[optional[1] if optional else declared]
    roles = (role for ty, names, role in ROLES if ty == plain and re.fullmatch(names, value.name))
    return next(roles, plain) + "?" * bool(optional)


def parameter(argument: Any) -> str:
    written = "mut " if argument.alias_info and argument.alias_info.is_write else ""
    if argument.name == "self" and type_of(argument) == "tensor":
        return f"{written}self"
    text = f"{argument.name}: {written}{type_of(argument)}"
    if not argument.has_default_value():
        return text
    value = argument.default_value
    return f"{text} = {'none' if value is None else json.dumps(value)}"


def result(returned: Any) -> str:
    ty = type_of(returned)
    return ty.replace("tensor", "view") if returned.alias_info else ty


def entry(name: str, overload: str) -> str:
    operator = getattr(getattr(torch.ops.aten, name), overload or "default")
    arguments, returns = operator._schema.arguments, operator._schema.returns
    parameters = [parameter(argument) for argument in arguments]
    keywords = [at for at, argument in enumerate(arguments) if argument.kwarg_only]
    if keywords:
        parameters.insert(keywords[0], "*")
    text = f"{name}({', '.join(parameters)})"
    if len(returns) > 1:
        named = (f"{r.name or f'result{at}'}: {result(r)}" for at, r in enumerate(returns))
        text += f" -> ({', '.join(named)})"
    elif returns and not name.endswith("_"):
        text += f" -> {result(returns[0])}"
    if overload:
        text += f" = .{overload}"
    facts = {
        "pointwise": torch.Tag.pointwise in operator.tags,
        "in_place": hasattr(torch.ops.aten, f"{name}_"),
    }
    tags = ", ".join(tag for tag, holds in facts.items() if holds)
    return f"{text} ; {tags}" if tags else text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="by default, each public operator with no entry")
    wanted = set(parser.parse_args().names)
    api = json.loads((Path(__file__).parents[1] / "api.json").read_text())
    typed = {operator["name"] for operator in api["operators"]}
    for full_name in sorted(torch._C._dispatch_get_all_op_names()):
        name, _, overload = full_name.removeprefix("aten::").partition(".")
        is_public = hasattr(torch, name) or hasattr(torch.nn.functional, name)
        is_missing = is_public and not name.startswith("_") and name not in typed
        if not full_name.startswith("aten::") or not (name in wanted if wanted else is_missing):
            continue
        schema = torch._C._dispatch_find_schema_or_throw(f"aten::{name}", overload).schema()
        if any(argument.is_out for argument in schema.arguments):
            continue
        try:
            print(f"// {schema}\n{entry(name, overload)}")
        except KeyError as missing:
            print(f"// {schema}\n// The table has no type for {missing}.")


if __name__ == "__main__":
    main()
