"""What the sweep calls: every typed operator, and every public operator by name."""

import os
import pickle
import re
import sys
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import known
import numpy as np
import tensorx as tx
import torch
from mutations import DTYPES, REALS, SMALL
from operands import Operand, mapped

sys.path.append(str(Path(__file__).parents[1] / "operators"))
from table_entries import API  # noqa: E402
from typed_cases import CASES  # noqa: E402

ENUMS = {choices["name"]: choices["values"] for choices in API["enums"]}
with open(os.environ["TENSORX_RECORDING"], "rb") as file:
    RECORDING = pickle.load(file)

NAMED = (torch.dtype, torch.layout, torch.memory_format, torch.device)
STATISTICS = {"running_mean", "running_var", "running_min", "running_max"}
# The table's types, as a schema has them.
SCHEMA_TYPES = {
    "Tensor": "tensor indices labels",
    "List[Tensor]": "tensors index_tensors",
    "int": "int dim position end label seed",
    "List[int]": "ints dims shape positions",
    "float": "float",
    "List[float]": "floats",
    "number": "scalar",
    "bool": "bool",
    "str": "string",
    "ScalarType": "dtype",
}
TYPE_OF = {name: kind for kind, names in SCHEMA_TYPES.items() for name in names.split()}


@dataclass
class Subject:
    label: str
    # The operators or the function that it stands for, by which `known` lists it.
    names: set
    # Gives the arguments of its n-th valid call, by parameter.
    valid: Callable
    ours: Callable
    theirs: Callable
    written: set
    draw: Callable | None = None
    # An `out=` tensor holds no particular values after a failure.
    outs: frozenset = frozenset()
    is_random: bool = False

    def is_in(self, table):
        return not self.names.isdisjoint(known.names_in(table))


def operands(value):
    value = mapped(torch.tensor, value, np.ndarray)
    return mapped(lambda tensor: Operand(tensor.contiguous()), value, torch.Tensor)


def spelled(value):
    return mapped(lambda name: str(name).removeprefix("torch."), value, NAMED)


def base_of(name):
    return name.removeprefix("aten::").split(".")[0]


def family_of(name):
    return re.sub(r"^special_|(_copy|_functional|_)$", "", base_of(name))


@cache
def operator(name):
    base, _, overload = name.removeprefix("aten::").partition(".")
    return getattr(getattr(torch.ops.aten, base, None), overload or "default", None)


def type_of(argument):
    return str(argument.real_type).replace("SymInt", "int").replace("SymBool", "bool")


FAMILIES, STRINGS = defaultdict(list), defaultdict(set)
for recorded, calls in RECORDING["operators"].items():
    FAMILIES[family_of(recorded)] += calls
    for arguments, _ in calls:
        for parameter, value in arguments.items():
            if isinstance(value, str):
                STRINGS[parameter].add(value)


def drawn(kind, name, random, shape=(3, 3), length=None):
    """Some value of a schema's type, with a fair chance of being valid."""
    outer, _, inner = kind.removesuffix("]").partition("[")
    if outer == "Optional":
        return None if random.random() < 0.3 else drawn(inner, name, random, shape, length)
    if outer == "List":
        count = length or random.choice([1, 2, 2, 3])
        return [drawn(inner, name, random, shape) for _ in range(count)]
    if kind == "Tensor":
        if random.random() < 0.25:
            shape = random.choice([shape[:1], shape[-1:], shape[-2:], ()])
        generator = torch.Generator().manual_seed(random.randrange(1000))
        values = torch.rand(shape, generator=generator)
        if re.search("ind(ex|ices)|offsets|lengths|pivots|zero_point", name):
            return Operand((values * 3).long())
        return Operand(values > 0.5 if re.search("mask$|condition", name) else values)
    choices = {
        "int": [0, 1, 1, 1, 2, 2, 3, -1],
        "float": [0.5, 0.5, 0.25, 1.0, 2.0, random.choice(REALS)],
        "number": [1, 2, 0.5, True, 1 + 2j, random.choice(SMALL), random.choice(REALS)],
        "bool": [False, True],
        "str": sorted(STRINGS[name]) or ["none"],
        "ScalarType": DTYPES,
        "MemoryFormat": [torch.contiguous_format, torch.channels_last, torch.preserve_format],
        "Layout": [torch.strided, torch.strided, torch.sparse_coo, torch.sparse_csr],
        "Device": [torch.device("cpu")],
    }
    return random.choice(choices.get(kind, [None]))


class Misfit(Exception):
    pass


def fitted(kind, value):
    """A recorded value as one of a schema's type."""
    outer, _, inner = kind.removesuffix("]").partition("[")
    if outer == "Optional":
        return None if value is None else fitted(inner, value)
    if outer == "List" and inner == "int" and isinstance(value, Operand):
        value = value.values.flatten().tolist()
    if outer == "List" and value is not None:
        return [fitted(inner, item) for item in (value if isinstance(value, list) else [value])]
    if isinstance(value, list) and len(value) == 1:
        return fitted(kind, value[0])
    if isinstance(value, Operand) and kind in ("number", "float") and value.values.numel():
        return fitted(kind, value.values.flatten()[0].item())
    if kind == "Tensor" and isinstance(value, int | float):
        return Operand(torch.tensor(value))
    types = {
        "Tensor": Operand,
        "int": int,
        "float": int | float,
        "number": int | float | complex,
        "bool": bool,
        "str": str,
    }
    if not isinstance(value, types.get(kind, NAMED)):
        raise Misfit
    return float(value) if kind == "float" else value


def default_of(argument):
    """PyTorch gives the default of a dtype, a layout or a memory format as a number."""
    kind = re.sub(r"Optional\[(.*)\]", r"\1", type_of(argument))
    usual = {"ScalarType": torch.int64, "Layout": torch.strided}
    usual["MemoryFormat"] = torch.contiguous_format
    value = argument.default_value
    return usual.get(kind, value) if isinstance(value, int) else value


def valid_call(name, number, random):
    """A recorded call of the operator, or one adapted from its family, or else a guess."""
    parameters = operator(name)._schema.arguments
    calls = RECORDING["operators"].get(name) or FAMILIES[family_of(name)]
    given, results = operands(calls[number % len(calls)]) if calls else ({}, [])
    names = {parameter.name for parameter in parameters}
    spare = [value for key, value in given.items() if key not in names]
    given |= known.VALID.get(base_of(name), {})
    results = [result for result in results if isinstance(result, Operand)]
    shape = random.choice([(3, 3), (3, 3), (3,), (2, 3, 3), (2, 3, 3, 3), (1, 3, 3, 3, 3)])
    arguments = {}
    for parameter in parameters:
        key, kind = parameter.name, type_of(parameter)
        try:
            if parameter.is_out and results:
                value = results[:] if kind.startswith("List") else results.pop(0)
            elif key in given:
                value = given[key]
            elif parameter.has_default_value():
                arguments[key] = default_of(parameter)
                continue
            elif kind.startswith("Optional") and calls:
                value = None
            else:
                value = spare.pop(0)
            arguments[key] = fitted(kind, value)
        except (Misfit, IndexError):
            arguments[key] = drawn(kind, key, random, shape, parameter.N)
    return arguments


def call_theirs(name, values):
    """`values` are in the schema's order."""
    pairs = list(zip(operator(name)._schema.arguments, values, strict=False))
    args = [value for parameter, value in pairs if not parameter.kwarg_only]
    return operator(name)(*args, **{p.name: value for p, value in pairs if p.kwarg_only})


def is_random(name):
    return torch.Tag.nondeterministic_seeded in getattr(operator(name), "tags", [])


def by_name(name):
    parameters = {parameter.name: parameter for parameter in operator(name)._schema.arguments}
    written = {key for key, p in parameters.items() if p.alias_info and p.alias_info.is_write}
    return Subject(
        label=name,
        names={base_of(name), family_of(name), name.removeprefix("aten::")},
        valid=partial(valid_call, name),
        ours=lambda arguments: tx.call(name, *spelled(list(arguments.values()))),
        theirs=lambda arguments: call_theirs(name, arguments.values()),
        written=written | STATISTICS | set(known.ALSO_WRITES.get(base_of(name), [])),
        draw=lambda key, random: drawn(type_of(parameters[key]), key, random),
        outs=frozenset(key for key, parameter in parameters.items() if parameter.is_out),
        is_random=is_random(name),
    )


def is_public(name):
    base = base_of(name)
    is_private = base.startswith("_") or "backward" in base or not name.startswith("aten::")
    if is_private or base in known.names_in("NOT_CALLED") or operator(name) is None:
        return False
    return not re.search(
        "Dimname|Storage|Stream|__torch__|str.* names", str(operator(name)._schema)
    )


class Typed:
    """One entry of api.json."""

    def __init__(self, entry):
        self.name, self.results = entry["name"], entry["results"]
        self.parameters = {parameter["name"]: parameter for parameter in entry["parameters"]}
        self.calls = [call for call in entry.get("calls", []) if operator(call["operator"])]
        self.is_known_here = bool(self.calls) or "calls" not in entry

    def choice(self, key, value, field):
        """An enum's value, given in any spelling, in the one that `field` names."""
        for choice in ENUMS[self.parameters[key]["type"]]:
            if spelled(value) in (choice["pytorch"], choice["value"]):
                return choice[field or ("pytorch" if choice["passed_by_name"] else "value")]
        raise Misfit

    def draw(self, key, random):
        parameter = self.parameters[key]
        if parameter.get("enum"):
            return random.choice(ENUMS[parameter["type"]])["pytorch"]
        kind = TYPE_OF.get(parameter["type"], {"device": "Device"}.get(parameter["type"], ""))
        return drawn(f"Optional[{kind}]" if parameter.get("optional") else kind, key, random)

    def complete(self, given, random):
        """`given` in the entry's own types, with defaults for the rest."""
        arguments = {}
        for key, parameter in self.parameters.items():
            kind, value = parameter["type"], given.get(key)
            try:
                if value is not None and parameter.get("enum"):
                    value = self.choice(key, value, "pytorch")
                elif value is not None and kind in TYPE_OF:
                    value = fitted(TYPE_OF[kind], value)
            except Misfit:
                value = None
            if value is None and "default" in parameter:
                value = parameter["default"]
                value = getattr(torch, value) if kind == "dtype" and value else value
                value = torch.device(value) if kind == "device" and value else value
            elif value is None:
                value = self.draw(key, random)
            arguments[key] = value[:] if isinstance(value, list) else value
        return arguments

    def from_operator(self, number, random):
        call = self.calls[number % len(self.calls)]
        values = valid_call(call["operator"], number // len(self.calls), random).values()
        pairs = zip(call["arguments"], values, strict=False)
        given = {source["parameter"]: value for source, value in pairs if "parameter" in source}
        return self.complete(given | self.hints(), random)

    def from_function(self, number, random):
        name = re.sub("_(full|named)$", "", self.name)
        calls = RECORDING["functions"].get(name, [({}, [])])
        given = operands(calls[number % len(calls)][0])
        keys = list(self.parameters)
        given = {keys[k] if isinstance(k, int) else k.lstrip("_"): v for k, v in given.items()}
        return self.complete(given | self.hints(), random)

    def hints(self):
        return known.VALID.get(self.name, {})

    def ours(self, arguments):
        function = getattr(tx, self.name)
        values = spelled(arguments)
        args = [v for key, v in values.items() if not self.parameters[key].get("keyword_only")]
        args = args[:1] if self.name in ("clone", "to") else args
        return function(*args, **dict(list(values.items())[len(args) :]))

    def source(self, source, parameter, arguments):
        if "list" in source:
            return [self.source(item, parameter, arguments) for item in source["list"]]
        if "parameter" not in source:
            return source["value"] if "value" in source else default_of(parameter)
        key = source["parameter"]
        kind, value = self.parameters[key]["type"], arguments[key]
        if value is not None and kind in ("layout", "memory_format"):
            return getattr(torch, value)
        if value is not None and self.parameters[key].get("enum"):
            return self.choice(key, value, None)
        if isinstance(value, list) and len(value) == 1 and parameter.N:
            return value * parameter.N
        if isinstance(value, int | float | complex) and type_of(parameter) == "Optional[Tensor]":
            return torch.tensor(value)
        return value

    def through_operator(self, arguments):
        present = {key for key, value in arguments.items() if value is not None}
        present &= {key for key, parameter in self.parameters.items() if parameter.get("optional")}
        present -= {key for key in present if arguments[key] is False}
        call = next(
            c for c in self.calls if present <= {s.get("parameter") for s in c["arguments"]}
        )
        pairs = zip(call["arguments"], operator(call["operator"])._schema.arguments, strict=False)
        results = call_theirs(call["operator"], [self.source(*pair, arguments) for pair in pairs])
        if not isinstance(results, tuple):
            return results
        pairs = zip(self.results, results, strict=False)
        return [value for result, value in pairs if arguments.get(result.get("if"), True)]

    def through_function(self, arguments):
        if self.name in known.REFERENCES:
            return known.REFERENCES[self.name](*arguments.values())
        first, *rest = arguments
        keywords = {key: arguments[key] for key in rest if arguments[key] is not None}
        for key in {"layout"} & keywords.keys():
            keywords[key] = getattr(torch, keywords[key])
        # A list of one serves every axis.
        for key, value in keywords.items():
            is_single = isinstance(value, list) and len(value) == 1 and key != "dim"
            keywords[key] = value[0] if is_single and key != "size" else value
        keywords = {re.sub("^random", "_random", key): value for key, value in keywords.items()}
        name = re.sub("_full$", "", self.name)
        function = getattr(torch.nn.functional, name, None) or getattr(torch, name)
        return function(arguments[first], **keywords)

    def subject(self):
        names = [call["operator"] for call in self.calls]
        return Subject(
            label=self.name,
            names={self.name, *map(base_of, names), *map(family_of, names)},
            valid=self.from_operator if names else self.from_function,
            ours=self.ours,
            theirs=self.through_operator if names else self.through_function,
            written={key for key, p in self.parameters.items() if p.get("written")},
            draw=self.draw,
            is_random=any(map(is_random, names)),
        )

    def cases(self):
        """Release 1.0's entries have cases of their own, since some differ from PyTorch's."""
        for number, case in enumerate(CASES[self.name][:3]):
            args = mapped(lambda t: Operand(t.contiguous()), case.args, torch.Tensor)
            subject = self.subject()
            subject.label += f"#{number}" if number else ""
            subject.valid = lambda *_, args=args: dict(
                zip(self.parameters, mapped(lambda o: o, args), strict=False)
            )
            subject.ours = lambda arguments: getattr(tx, self.name)(*arguments.values())
            reference = known.REFERENCES.get(self.name, case.reference)
            subject.theirs = lambda arguments, reference=reference: reference(*arguments.values())
            subject.draw = None
            yield subject


def typed_subjects():
    for entry in API["operators"]:
        typed = Typed(entry)
        if typed.name in CASES:
            yield from typed.cases()
        elif typed.is_known_here and typed.name not in known.names_in("WITH_STATE"):
            yield typed.subject()


def subjects():
    return [*typed_subjects(), *map(by_name, filter(is_public, tx.operator_names()))]
