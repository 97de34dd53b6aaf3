"""Lets a new g++ link for the libstdc++ of the oldest systems that `manylinux_2_28` covers.

C++20 needs a new compiler, whose headers call a few functions that an old libstdc++ lacks. The
linker gets a stand-in library with only the old symbols, and takes the others from the static one.
"""

import re
import subprocess
from pathlib import Path

NEWEST_ALLOWED = {"GLIBCXX": (3, 4, 24), "CXXABI": (1, 3, 11)}
DEFINITIONS = {"FUNC": "void {}(void) {{}}", "OBJECT": "char {} = 1;", "TLS": "__thread char {};"}
# A line of `readelf --dyn-syms` for a symbol that is defined: its type, name, family and version.
SYMBOL = re.compile(r" (FUNC|OBJECT|TLS) +\w+ +\w+ +\d+ (\w+)@@?(GLIBCXX|CXXABI)_([\d.]+)$", re.M)
# <iostream> refers to it only to demand a libstdc++ that sets the standard streams up by itself.
# Nothing calls it, and the static one would bring a second set of streams.
UNUSED_MARKER = "_ZSt21ios_base_library_initv"


def link_flags(tools: str, folder: Path) -> list[str]:
    """Writes the stand-in into `folder`. `tools` is the start of each tool's path."""

    def output(tool: str, *arguments: str | Path) -> str:
        return subprocess.check_output([tools + tool, *arguments], text=True).strip()

    static = Path(output("g++", "-print-file-name=libstdc++.a"))
    listing = output("readelf", "--dyn-syms", "--wide", static.with_name("libstdc++.so.6"))
    symbols = [
        (tuple(map(int, number.split("."))), family, number, name, kind)
        for kind, name, family, number in SYMBOL.findall(listing)
    ]
    # Of a symbol's versions, the newest that is allowed comes last, and stays.
    allowed = {
        name: (f"{family}_{number}", kind)
        for order, family, number, name, kind in sorted(symbols)
        if order <= NEWEST_ALLOWED[family]
    }
    versions: dict[str, str] = {}
    for name, (version, _) in allowed.items():
        versions[version] = versions.get(version, "") + f"{name}; "

    source, script, library = (folder / f"old_libstdcxx.{end}" for end in ("c", "map", "so"))
    source.write_text("\n".join(DEFINITIONS[kind].format(n) for n, (_, kind) in allowed.items()))
    script.write_text("\n".join(f"{name} {{ {names}}};" for name, names in versions.items()))
    options = ["-w", "-shared", "-fPIC", "-nostdlib", "-fno-builtin", "-Wl,-soname,libstdc++.so.6"]
    output("gcc", *options, "-Xlinker", f"--version-script={script}", source, "-o", library)
    return ["-nostdlib++", f"-Wl,--defsym,{UNUSED_MARKER}=0", str(library), str(static)]
