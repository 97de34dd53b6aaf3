"""Mutates valid calls of every typed operator and every public operator by name, beside PyTorch.

A trial depends only on the seed, the operator and its number, so a short run is the start of a long
one. Trials run in a forked child, so that a crash is reported with the call that caused it.
"""

import argparse
import contextlib
import gc
import json
import mmap
import os
import re
import resource
import signal
import sys
import tempfile
import traceback
import warnings
from collections import Counter

import tensorx as tx
import torch
from subjects import subjects
from trial import Fault, Trial

CPU_SECONDS, MEMORY = 5, 2**27


class Progress:
    """What the child is doing, in memory that its parent can read after a crash."""

    def __init__(self):
        self.memory = mmap.mmap(-1, 64)

    def set(self, index, phase):
        self.memory[:] = f"{index} {phase}".ljust(64).encode()

    def get(self):
        index, phase = self.memory[:].decode().strip().split(" ", 1)
        return int(index), phase


def work(trials, start, options, progress, log):
    with open("/proc/self/statm") as sizes:
        mapped = int(sizes.read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (mapped + MEMORY,) * 2)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for index in range(start, len(trials)):
        subject, number = trials[index]
        progress.set(index, "the call")
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
        signal.alarm(60 * CPU_SECONDS)
        trial, entry = None, {}
        try:
            trial = Trial(subject, options.seed, number)
            trial.phase = lambda phase, index=index: progress.set(index, phase)
            entry = {"outcome": trial.run()}
            entry |= {"digest": trial.digest()} if options.digests else {}
        except Fault as fault:
            entry = {"outcome": "fault", "fault": str(fault)}
        except Exception as error:
            is_full = isinstance(error, MemoryError) or "allocate memory" in str(error)
            entry = {"outcome": "skipped" if is_full else "fault"}
            entry["fault"] = f"unexpected: {traceback.format_exc(limit=-2)[-600:]}"
        if entry["outcome"] == "fault":
            entry["arguments"] = repr(trial and trial.arguments)[:1500]
        print(json.dumps({"subject": subject.label, "trial": number} | entry), file=log, flush=True)


def sweep(trials, options):
    """Gives an entry for each trial."""
    progress, start = Progress(), 0
    with tempfile.TemporaryFile("a+") as log:
        while start < len(trials):
            if (child := os.fork()) == 0:
                # MKL and others print their complaints.
                if not options.only:
                    for stream in 1, 2:
                        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
                try:
                    work(trials, start, options, progress, log)
                    progress.set(len(trials), "done")
                finally:
                    os._exit(0)
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            index, phase = progress.get()
            if index < len(trials):
                subject, number = trials[index]
                what = (
                    "hang"
                    if -status in (signal.SIGPROF, signal.SIGALRM)
                    else f"crash: status {status}"
                )
                entry = {"subject": subject.label, "trial": number, "outcome": "fault"}
                entry["fault"] = f"{what}, in {phase}"
                # A guard may have given the answer on which PyTorch itself crashes.
                if phase == "PyTorch":
                    entry["outcome"] = "lost by PyTorch"
                with contextlib.suppress(Exception):
                    entry["arguments"] = repr(Trial(subject, options.seed, number).arguments)[:1500]
                print(json.dumps(entry), file=log, flush=True)
            start = index + 1
        log.seek(0)
        return [json.loads(line) for line in log]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--typed", type=int, default=60, help="trials of each typed operator")
    parser.add_argument("--by-name", type=int, default=30, help="trials of each other one")
    parser.add_argument("--skip", type=float, default=0, help="the share of them to leave out")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="a pattern for the operators' names")
    parser.add_argument("--report", help="a file for the outcome of every trial")
    parser.add_argument("--digests", action="store_true", help="put each result's in the report")
    options = parser.parse_args()

    warnings.simplefilter("ignore")
    tx.set_num_threads(1)
    torch.set_num_threads(1)
    chosen = [subject for subject in subjects() if re.search(options.only, subject.label)]
    trials = []
    for subject in chosen:
        count = options.by_name if "::" in subject.label else options.typed
        trials += [(subject, number) for number in range(int(count * options.skip), count)]
    gc.freeze()
    entries = sweep(trials, options)
    if options.report:
        with open(options.report, "w") as report:
            json.dump(entries, report)
    faults = [entry for entry in entries if entry["outcome"] == "fault"]
    for entry in faults:
        print("{subject}, trial {trial}: {fault}\n   ".format(**entry), entry.get("arguments"))
    counts = Counter(entry["outcome"] for entry in entries)
    operators = len({subject.label.split("#")[0] for subject, _ in trials})
    print(
        f"PyTorch {torch.__version__}: {len(entries)} calls of {operators} operators:", dict(counts)
    )
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
