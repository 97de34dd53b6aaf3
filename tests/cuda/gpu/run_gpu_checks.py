"""Checks tensorx on this machine's GPU. Needs Python 3.10 or later and PyTorch, and nothing else.

With no GPU it runs the host's checks, and says that it skipped the rest. A failure, a crash or a
hang may leave CUDA unusable, so the steps after one run in a new process.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any


def run_steps(only: str) -> dict[str, Any]:
    """Gives the report that `gpu_steps.py` keeps, once it has been through every step."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "report.json")
        file.write_text(json.dumps({"outcomes": {}, "machine": None, "is_whole": False}))
        command = [sys.executable, str(Path(__file__).with_name("gpu_steps.py")), str(file), only]
        begun = 0
        while True:
            status = subprocess.call(command)
            report: dict[str, Any] = json.loads(file.read_text())
            if report["is_whole"] or len(report["outcomes"]) == begun:
                if status != 0 or not report["is_whole"]:
                    report["outcomes"][f"the process's start or exit (status {status})"] = "failed"
                return report
            begun = len(report["outcomes"])
            print(f"\nThat step failed (status {status}); going on in a new process.", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--require-gpu", action="store_true", help="fail if there is no real GPU")
    parser.add_argument("--rehearse", action="store_true", help="compare values on the CPU instead")
    parser.add_argument("--only", default="", help="run the steps whose names contain this")
    arguments = parser.parse_args()
    os.environ["TENSORX_REHEARSAL"] = "1" if arguments.rehearse else ""
    # Streams that share one of the 8 default queues would wait for each other's slow kernels.
    os.environ.setdefault("CUDA_DEVICE_MAX_CONNECTIONS", "32")

    start = time.monotonic()
    report = run_steps(arguments.only)
    outcomes = list(report["outcomes"].values())
    tally = "{} checks passed, {} failed, {} were skipped".format(
        *map(outcomes.count, ["passed", "failed", "skipped"])
    )
    is_real = report["machine"] not in (None, "simulated") and not arguments.rehearse
    print()
    for name, outcome in report["outcomes"].items():
        if outcome == "failed" or (outcome == "skipped" and is_real):
            print(f"{outcome.upper()}: {name}")
    preface = {
        None: "Found no GPU, so only the host's checks ran",
        "simulated": "The GPU is SIMULATED, so this says nothing of hardware or its speed",
    }.get(report["machine"], f"On {report['machine']}")
    print(f"{preface}: {tally}, in {time.monotonic() - start:.0f} s.")
    return int("failed" in outcomes or (arguments.require_gpu and not is_real))


if __name__ == "__main__":
    sys.exit(main())
