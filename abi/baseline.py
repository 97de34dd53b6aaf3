"""Checks that everything in the baselines still holds, and can add what is new to them."""

import argparse
import re
import sys
from collections.abc import Callable
from pathlib import Path

import c_abi
import cpp_api
import fortran_api
import julia_api
import python_api
import rust_api

NOTICE = "# Written by `make abi`. Every line must stay true; see docs/compatibility.md."


def subject(fact: str) -> str:
    """The name that a fact is about."""
    return re.split(r"[ :(]", fact)[1]


def promises(file: Path, renew: bool) -> list[str]:
    return [] if renew and not file.exists() else file.read_text().splitlines()[1:]


def check(
    file: Path, current: list[str], still_holds: Callable[[str, list[str]], bool], renew: bool
) -> bool:
    """Reports each promise in `file` that is broken. Renewing never drops one."""
    promised = promises(file, renew)
    broken = [fact for fact in promised if not still_holds(fact, current)]
    added = sorted(set(current) - set(promised))
    for fact in broken:
        now = [new for new in added if subject(new) == subject(fact)] or ["gone"]
        print(f"{file.name}: broken\n  was: {fact}\n  now: {'; '.join(now)}")
    if broken:
        return False
    if renew:
        ordered = sorted(set(current), key=lambda fact: (subject(fact), fact))
        file.write_text("\n".join([NOTICE, *ordered, ""]))
    advice = "" if renew or not added else "; `make abi` records them"
    print(f"{file.name}: {len(promised)} hold, {len(added)} new{advice}")
    return True


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prefix", type=Path, help="an install, to check against c.txt")
    parser.add_argument("--package", type=Path, help="the package, to check against python.txt")
    parser.add_argument("--cpp", type=Path, help="an install, to check against cpp.txt")
    parser.add_argument("--julia", type=Path, help="the Julia package, to check against julia.txt")
    parser.add_argument("--rust", type=Path, help="the crate's rlib, to check against rust.txt")
    parser.add_argument("--fortran", type=Path, help="an install, to check against fortran.txt")
    parser.add_argument("--baselines", type=Path, default=Path(__file__).parent)
    parser.add_argument("--renew", action="store_true", help="add what is new")
    options = parser.parse_args(arguments)

    def julia_facts(package: Path) -> list[str]:
        return julia_api.facts(package, promises(options.baselines / "julia.txt", options.renew))

    passed = [
        check(options.baselines / name, facts(path), still_holds, options.renew)
        for name, facts, still_holds, path in [
            ("c.txt", c_abi.facts, c_abi.still_holds, options.prefix),
            ("python.txt", python_api.facts, python_api.still_holds, options.package),
            ("cpp.txt", cpp_api.facts, cpp_api.still_holds, options.cpp),
            ("julia.txt", julia_facts, julia_api.still_holds, options.julia),
            ("rust.txt", rust_api.facts, rust_api.still_holds, options.rust),
            ("fortran.txt", fortran_api.facts, fortran_api.still_holds, options.fortran),
        ]
        if path
    ]
    if not passed:
        parser.error(
            "give at least one of --prefix, --package, --cpp, --julia, --rust and --fortran"
        )
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
