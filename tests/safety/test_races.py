"""The C thread tests under ThreadSanitizer, with the core instrumented. libtorch is not."""

import os
import subprocess

import pytest
from sanitized import C_TESTS, HERE, assert_passes, build, run

OPTIONS = [
    # What libtorch does with malloc and memcpy is ordered by atomics that the sanitizer cannot see.
    "ignore_noninstrumented_modules=1",
    f"suppressions={HERE}/prebuilt_locks.txt",
    "die_after_fork=0",
    "detect_deadlocks=0",
    # A suppression needs the stack of the earlier access, so keep as much history as possible.
    "history_size=7",
    "exitcode=0",
]


def watched(source, folder):
    copies = HERE / "programs/watched_copies.c"
    flags = ["-fsanitize=thread", "-g", "-O1", "-rdynamic"]
    program = build(folder / source.stem, source, copies, flags=flags)
    env = os.environ | {
        "LD_LIBRARY_PATH": os.environ["TENSORX_WATCHED"],
        "TENSORX_BACKEND_DIR": os.environ["TENSORX_PREFIX"] + "/lib",
        "TSAN_OPTIONS": ":".join(OPTIONS),
    }
    # The sanitizer has no room for every address that a newer kernel may choose at random.
    fixed = ["setarch", "-R"] if subprocess.run(["setarch", "-R", "true"]).returncode == 0 else []
    return lambda *arguments: run(*fixed, program, *arguments, env=env)


def races_in(done):
    """Without the reports that have lost a stack, since no suppression could match those."""
    assert_passes(done)
    reports = done.stderr.split("WARNING: ThreadSanitizer")[1:]
    return [report for report in reports if "failed to restore the stack" not in report]


def test_the_thread_tests_have_no_race(tmp_path):
    assert not races_in(watched(C_TESTS / "threads.c", tmp_path)())


def test_deleters_on_many_threads_have_no_race(tmp_path):
    lifetimes = watched(HERE.parent / "exchange/programs/lifetimes.c", tmp_path)
    for case in "racing_threads", "ending_thread":
        assert not races_in(lifetimes(case))


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    return watched(HERE / "programs/race.c", tmp_path_factory.mktemp("race"))


def test_a_planted_race_is_caught_inside_the_core(planted):
    races = races_in(planted("race"))
    assert any("data race" in race and "tx_copy_from_data" in race for race in races)


def test_the_same_writes_in_turn_pass(planted):
    assert not races_in(planted())
