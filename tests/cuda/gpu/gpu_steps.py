"""Runs the checks and then the timings, up to the first that fails.

usage: gpu_steps.py REPORT ONLY. The report has the steps that have begun, which are left out.
"""

import faulthandler
import json
import os
import platform
import sys
import time
import unittest
from collections.abc import Iterator
from pathlib import Path

import operator_times
import tensorx as tx
import torch
from gpu_rig import HAS_GPU, SIMULATED

# A step that takes longer has hung.
SECONDS, SECONDS_TO_COMPILE = 90, 300


def flattened(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for item in suite:
        yield from flattened(item) if isinstance(item, unittest.TestSuite) else [item]


def outcome_of(step: unittest.TestCase) -> str:
    print(step.id(), end=" ... ", flush=True)
    result, start = unittest.TestResult(), time.monotonic()
    limit = SECONDS_TO_COMPILE if "compiled_package" in step.id() else SECONDS
    faulthandler.dump_traceback_later(limit, exit=True)
    step.run(result)
    faulthandler.cancel_dump_traceback_later()
    if not result.wasSuccessful():
        print("FAILED", *(text for _, text in result.errors + result.failures), sep="\n")
        return "failed"
    if result.skipped:
        print(f"skipped {result.skipped[0][1]!r}")
        return "skipped"
    print(f"ok ({time.monotonic() - start:.1f} s)")
    return "passed"


def main(file: Path, only: str) -> None:
    faulthandler.enable()
    report = json.loads(file.read_text())
    outcomes = report["outcomes"]
    if not outcomes:
        python = platform.python_version()
        print(f"tensorx {tx.__version__}, PyTorch {torch.__version__}, Python {python}")
        if HAS_GPU:
            report["machine"] = "simulated" if SIMULATED else torch.cuda.get_device_name()

    checks = unittest.defaultTestLoader.discover(str(Path(__file__).parent), "check_*.py")
    for step in [*flattened(checks), operator_times.Timings()]:
        if step.id() in outcomes or only not in step.id():
            continue
        # Saved as failed first, in case the step ends the process.
        outcomes[step.id()] = "failed"
        file.write_text(json.dumps(report))
        outcomes[step.id()] = outcome_of(step)
        if outcomes[step.id()] == "failed":
            sys.stdout.flush()
            os._exit(1)
    file.write_text(json.dumps(report | {"is_whole": True}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
