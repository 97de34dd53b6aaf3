"""The released commits, and their sources."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
LINES = Path(__file__).with_name("commits.txt").read_text().splitlines()
COMMITS = [line for line in LINES if line and not line.startswith("#")]
PARTS = ["bindings/cpp/include", "c-tests", "crates/tensorx/examples", "examples", "include"]


def extract(commit, folder):
    """Takes a release's programs and headers, and none of its library."""
    archive = subprocess.run(["git", "archive", commit, *PARTS], cwd=ROOT, capture_output=True)
    if archive.returncode != 0:
        raise LookupError(
            f"git cannot give the released commit {commit}: {archive.stderr.decode().strip()}\n"
            f"A shallow clone lacks it: run `git fetch --unshallow`, or `git fetch origin {commit}`"
        )
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)


def output(*command, **options):
    """What a program prints. It must succeed."""
    done = subprocess.run(command, capture_output=True, text=True, timeout=900, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
