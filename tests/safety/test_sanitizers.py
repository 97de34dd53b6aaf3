"""The C tests under AddressSanitizer, LeakSanitizer and UBSan, with the library instrumented."""

import os

import every_function
import pytest
from sanitized import C_TESTS, HERE, assert_passes, build, environment, run


@pytest.mark.parametrize(
    "name", ["autograd", "call", "core", "operators", "soak", "threads", "usage"]
)
def test_the_sanitizers_report_nothing(name, tmp_path):
    # The soak measures its memory, which a quarantine of freed blocks would fill.
    env = environment("quarantine_size_mb=0") if name == "soak" else environment()
    if name == "core":
        env["TENSORX_LIBTORCH"] = str(tmp_path)
    assert_passes(run(build(tmp_path / name, C_TESTS / f"{name}.c"), env=env))


WITH_SMALL_BLOCKS = {"TENSORX_SMALL_BLOCKS": "1"}


@pytest.mark.parametrize("name", ["autograd", "operators", "threads"])
def test_the_sanitizers_report_nothing_with_small_blocks_reused(name, tmp_path):
    program = build(tmp_path / name, C_TESTS / f"{name}.c")
    assert_passes(run(program, env=environment() | WITH_SMALL_BLOCKS))


def test_the_sanitizers_report_nothing_on_deleters(tmp_path):
    program = build(tmp_path / "lifetimes", HERE.parent / "exchange/programs/lifetimes.c")
    chains = ["own_chain", "foreign_chain", "edited_chain"]
    for case in [*chains, "racing_threads", "ending_thread", "failing_wrap"]:
        assert_passes(run(program, case))


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    return build(tmp_path_factory.mktemp("planted") / "planted", HERE / "programs/planted.c")


@pytest.mark.parametrize(
    ("fault", "report"),
    [
        ("leak", "LeakSanitizer: detected memory leaks"),
        ("double_release", "heap-use-after-free"),
        ("short_buffer", "stack-buffer-overflow"),
        ("overflow", "signed integer overflow"),
    ],
)
def test_a_planted_fault_is_caught(planted, fault, report):
    done = run(planted, fault)
    assert done.returncode != 0
    assert report in done.stderr


@pytest.mark.parametrize("fault", ["read_after_release", "read_past_the_end"])
def test_a_planted_fault_in_a_small_block_is_caught(planted, fault):
    done = run(planted, fault, env=environment() | WITH_SMALL_BLOCKS)
    assert done.returncode != 0
    assert "use-after-poison" in done.stderr


def test_the_same_program_with_no_fault_passes(planted):
    assert_passes(run(planted, "nothing"))


def test_no_null_or_extreme_integer_crashes_any_function(tmp_path):
    source = tmp_path / "every_function.c"
    source.write_text(every_function.program())
    program = build(tmp_path / "every_function", "-O0", source)
    env = environment("max_allocation_size_mb=256")
    done = run(program, os.environ["TENSORX_PROBE_PROGRAM"], cwd=tmp_path, env=env)
    assert_passes(done)
    assert int(done.stdout) > 1000
