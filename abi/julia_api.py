"""Reads the public names and methods of the Julia package, as one fact a line.

Only Julia can tell whether a method takes an earlier one's calls, so julia_api.jl does it all.
"""

import os
from pathlib import Path

from c_abi import output


def facts(package: Path, promised: list[str]) -> list[str]:
    """Today's facts, and those of `promised` that a wider method covers."""
    script = Path(__file__).with_suffix(".jl")
    julia = [os.environ.get("JULIA", "julia"), "--startup-file=no", "-O0", "--compile=min"]
    load_path = f"JULIA_LOAD_PATH={package}:@stdlib"
    return output("env", load_path, *julia, script, source="\n".join(promised)).splitlines()


def still_holds(old: str, current: list[str]) -> bool:
    return old in current
