"""The C API on the simulated driver and on no driver, with the recorded order of its calls."""

import functools
import importlib.util
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import simulation
from simulation import LEGACY_STREAM, PER_THREAD_STREAM

HERE = Path(__file__).parent
HEADER = (Path(os.environ["TENSORX_PREFIX"]) / "include/tensorx/tensorx.h").read_text()
STATUSES = {int(code): name for name, code in re.findall(r"#define TX_ERR_(\w+) (\d+)", HEADER)}
LIBTORCH = Path(importlib.util.find_spec("torch").origin).parent


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", "tensorx"], text=True)
    driver = simulation.build() / "driver" / simulation.LIBRARIES["driver"]

    @functools.cache
    def build(name):
        command = [
            "cc",
            "-std=c99",
            "-Wall",
            "-Wextra",
            "-Wpedantic",
            "-Werror",
            "-pthread",
            "-Wl,--as-needed",
        ]
        command += [f"-I{HERE.parents[1] / 'c-tests'}", HERE / "c" / f"{name}.c"]
        subprocess.run([*command, "-o", folder / name, *shlex.split(flags), driver], check=True)
        return folder / name

    return build


def run(command, environment):
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


class Log:
    """The calls of one run, by the C test that made them."""

    def __init__(self, path):
        self.calls = simulation.read_log(path)

    def between(self, test, first="start", last="stop"):
        names = [call.name for call in self.calls]
        start = names.index(first, names.index(test))
        return self.calls[start + 1 : names.index(last, start)]

    def stream(self, test, role):
        return next(c["stream"] for c in self.between(test, test, "end") if c.name == role)

    def order(self, test):
        """Each call with its stream. A wait must be for the record before it."""
        calls = [call for call in self.between(test) if call.name != "allocate"]
        for before, call in zip([None, *calls], calls, strict=False):
            assert call.name != "wait" or (before.name, before["event"]) == (
                "record",
                call["event"],
            )
        return [(call.name, call.fields.get("stream")) for call in calls]


def log_of(program, path, **machine):
    run([program], simulation.environment(path, **machine))
    return Log(path)


@pytest.fixture(scope="module")
def driver_only(program, tmp_path_factory):
    return log_of(program("driver_only"), tmp_path_factory.mktemp("log") / "log", runtime=False)


@pytest.fixture(scope="module")
def with_libtorch(program, tmp_path_factory):
    return log_of(program("with_libtorch"), tmp_path_factory.mktemp("log") / "log")


def test_a_hand_over_is_two_events_and_never_blocks_the_host(driver_only):
    test = "a_consumer_waits_for_the_producer"
    assert driver_only.order(test) == [
        ("record", driver_only.stream(test, "producer")),
        ("wait", LEGACY_STREAM),
        ("record", LEGACY_STREAM),
        ("wait", driver_only.stream(test, "consumer")),
    ]


def test_plain_forms_on_the_default_stream_call_no_driver(driver_only):
    test = "plain_forms_on_the_default_stream_call_no_driver"
    assert driver_only.order(test) == [("deleter", None)]


def test_options_and_legacy_structs_take_a_stream(driver_only):
    test = "options_and_legacy_structs_take_a_stream"
    assert driver_only.order(test) == [
        ("record", LEGACY_STREAM),
        ("wait", PER_THREAD_STREAM),
        ("record", driver_only.stream(test, "producer")),
        ("wait", LEGACY_STREAM),
    ]


def test_an_adopted_stream_waits_computes_and_is_waited_for(with_libtorch):
    test = "operators_run_on_an_adopted_stream"
    own = with_libtorch.stream(test, "own")
    assert with_libtorch.order(test) == [
        ("record", LEGACY_STREAM),
        ("wait", own),
        ("launch", own),
        ("record", own),
        ("wait", with_libtorch.stream(test, "consumer")),
    ]


def test_the_deleter_follows_the_kernel_and_its_event(with_libtorch):
    steps = ["launch", "record_all", "finished", "event_synchronize", "deleter"]
    calls = with_libtorch.between("the_deleter_waits_for_queued_work")
    assert [call.name for call in calls if call.name in steps] == steps


def test_a_snapshot_never_leaves_the_gpu_or_blocks_the_host(with_libtorch):
    calls = with_libtorch.between("a_reversed_tensor_is_read_from_a_snapshot_on_its_gpu")
    names = [call.name for call in calls]
    assert names.count("launch") == 2
    assert not [name for name in names if name == "copy" or "synchronize" in name]


def test_captures_and_a_failed_kernel(program, tmp_path):
    log = log_of(program("captures"), tmp_path / "log")
    test = "a_wait_that_fails_is_tried_again"
    steps = ["wait_failed", "event_synchronize", "deleter"]
    assert [call.name for call in log.between(test, test, "end") if call.name in steps] == steps


def without_cuda_library(folder):
    """This libtorch with no libtorch_cuda.so beside it, as in a build for the CPU."""
    lib = folder / "torch/lib"
    lib.mkdir(parents=True)
    (folder / "nvidia").symlink_to(LIBTORCH.with_name("nvidia"))
    for library in (LIBTORCH / "lib").glob("*.so*"):
        if library.name == "libtorch_cpu.so":
            # A symbolic link would lead back to the folder that has the rest.
            try:
                os.link(library, lib / library.name)
            except OSError:
                shutil.copy(library, lib)
        elif "cuda" not in library.name:
            (lib / library.name).symlink_to(library)
    return simulation.environment() | {"TENSORX_LIBTORCH": str(lib.parent)}


def simulated(**machine):
    return lambda _: simulation.environment(**machine)


LIBTORCHS = "setting copy kernel probe any"
EVERY = f"driver {LIBTORCHS}"
# The environment, the GPU, the elements, the kinds of route that fail, their status and words.
MACHINES = {
    "healthy": (simulated(), 1, 4, "", None, None),
    "no_driver": (lambda _: simulation.without_gpu(), 0, 4, EVERY, "NO_DRIVER", "CUDA driver"),
    "no_device": (simulated(no_devices=True), 0, 4, EVERY, "NO_DRIVER", "sees no device"),
    "stub": (simulated(init_error=simulation.STUB_LIBRARY), 0, 4, EVERY, "NO_DRIVER", "stub"),
    "ancient_driver": (simulated(driver_version=11030), 0, 4, EVERY, "OLD_DRIVER", "CUDA 11.3"),
    "old_driver": (simulated(driver_version=12040), 0, 4, LIBTORCHS, "OLD_DRIVER", "CUDA 12.4"),
    "cpu_libtorch": (without_cuda_library, 0, 4, LIBTORCHS, "NO_CUDA_BUILD", "without CUDA"),
    "bad_index": (simulated(), 2, 4, "driver setting copy kernel probe", "INDEX", "device 2"),
    "old_gpu": (simulated(no_kernels_for=1), 1, 4, "kernel probe", "NO_KERNEL", "no kernel"),
    "full": (simulated(), 1, 40 << 20, "copy kernel", "OUT_OF_MEMORY", "out of memory"),
}


@pytest.mark.parametrize("machine", MACHINES)
def test_each_fault_has_its_own_status_and_message_on_every_route(program, tmp_path, machine):
    environment, index, elements, failing, expected, words = MACHINES[machine]
    lines = run([program("statuses"), str(index), str(elements)], environment(tmp_path))
    routes = [line.split("\t") for line in lines.splitlines()]
    assert {route.split(":")[0] for route, _, _ in routes} == set(EVERY.split())
    for route, status, message in routes:
        fails = route.split(":")[0] in failing.split()
        fails &= (route, expected) != ("driver:utilization", "NO_DRIVER")
        assert STATUSES.get(int(status)) == (expected if fails else None), (route, message)
        assert not fails or words in message, route
