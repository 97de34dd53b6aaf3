"""Each fuzz target on its kept inputs, on seeded changes to them, and on seeded noise."""

import random

import fuzzing
import pytest
from sanitized import assert_passes, environment, run


def changed(rng, original):
    data = bytearray(original)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(data))
        data[at : at + rng.randint(0, 2)] = rng.choice([rng.randbytes(1), b"9", b"-", data[:2]])
    return data


@pytest.mark.parametrize(
    "target", ["calls", "dlpack", "formula", "graph", "safetensors", "weights"]
)
def test_no_input_breaks_the_target(target, tmp_path):
    program = fuzzing.build(tmp_path, target, fuzzing.SOURCES / "replay.c")
    rng = random.Random(target)
    kept = [path.read_bytes() for path in sorted((fuzzing.SOURCES / "kept" / target).iterdir())]
    inputs = kept + [changed(rng, rng.choice(kept)) for _ in range(2000)]
    inputs += [rng.randbytes(rng.randint(0, 200)) for _ in range(2000)]
    for number, data in enumerate(inputs):
        (tmp_path / str(number)).write_bytes(data)
    names = map(str, range(len(inputs)))
    done = run(program, *names, cwd=tmp_path, env=environment(*fuzzing.ASAN_OPTIONS))
    assert_passes(done)
    assert int(done.stdout) == len(inputs)
