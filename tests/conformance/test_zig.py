"""`zig translate-c` takes the header, and a program in Zig can use all that it declares."""

import os
import subprocess
from pathlib import Path

from conformance_file import API
from program import HERE, compile_with

PREFIX = Path(os.environ["TENSORX_PREFIX"])


def expectations():
    fields = {each["name"]: each.get("fields") for each in API["types"]}
    for constant in API["constants"]:
        name, value, type_name = constant["name"], constant["value"], constant["type"]["name"]
        if isinstance(value, list):
            for field, number in zip(fields[type_name], value, strict=True):
                yield f"assert(@as(tx.{type_name}, tx.{name}).{field['name']} == {number});"
        elif type_name == "tx_stream":
            yield f"assert(@intFromPtr(tx.{name}) == {value % 2**64});"
        else:
            yield f"assert(tx.{name} == {value});"
    yield from (f"_ = &tx.{function['name']};" for function in API["functions"])


def test_zig_uses_the_translated_header(tmp_path):
    zig = [os.environ["TENSORX_ZIG_PYTHON"], "-m", "ziglang"]
    with open(tmp_path / "tensorx.zig", "w") as translated:
        header = PREFIX / "include/tensorx/tensorx.h"
        subprocess.check_call([*zig, "translate-c", header], stdout=translated)
    checks = "\n".join(["fn checkDeclarations() void {", *expectations(), "}"])
    (tmp_path / "main.zig").write_text((HERE / "use_header.zig").read_text() + checks)
    # An object alone spares Zig the build of its own runtime.
    subprocess.check_call([*zig, "build-obj", "-OReleaseSmall", "-fPIC", "main.zig"], cwd=tmp_path)
    compile_with("CC", "cc", tmp_path / "main.o", "-o", tmp_path / "main")
    subprocess.check_call(tmp_path / "main")
