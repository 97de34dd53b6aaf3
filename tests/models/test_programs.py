"""Compiled programs, against the same model run by Python's PyTorch."""

import ctypes
import os
import re
import signal
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorx as tx
import torch
from export_probe import Probe


def inputs(rows):
    random = np.random.default_rng(rows)
    return [
        random.standard_normal((rows, 4), np.float32),
        np.arange(rows),
        np.asfortranarray(random.standard_normal((2 * rows, 2))),
        np.array([1, 2], np.float32),
    ]


def check_run(program, arrays):
    x, offsets, double, counter = (torch.from_numpy(array.copy()) for array in arrays)
    y, rest = Probe()(x, (offsets, double), counter=counter)
    outputs = program.run(arrays)
    for ours, theirs in zip(outputs, [y, rest["total"], rest["same"]], strict=True):
        np.testing.assert_allclose(np.from_dlpack(ours), theirs.detach(), atol=1e-5)
    assert arrays[3].tolist() == counter.tolist()


@pytest.fixture(scope="module")
def program(probe_folder):
    return tx.Program(probe_folder / "probe.pt2")


@pytest.fixture
def edited(probe_folder, tmp_path):
    """Writes a copy of the package in which `change` has made each (name, bytes) anew."""

    def write(change):
        path = tmp_path / "edited.pt2"
        with zipfile.ZipFile(probe_folder / "probe.pt2") as old, zipfile.ZipFile(path, "w") as new:
            for name in old.namelist():
                for new_name, content in change(name, old.read(name)):
                    new.writestr(new_name, content)
        return path

    return write


def replacing(ending, pattern, replacement):
    def change(name, content):
        if name.endswith(ending):
            content, count = re.subn(pattern, replacement, content)
            assert count > 0
        return [(name, content)]

    return change


def without(ending):
    return lambda name, content: [] if name.endswith(ending) else [(name, content)]


@pytest.fixture(params=["stated", "unstated"])
def either_program(request, program, edited):
    """Older compilers do not state each input's layout, so that is also taken out of a copy."""
    if request.param == "stated":
        return program
    return tx.Program(edited(replacing(".wrapper.cpp", rb"assert_size_stride", b"")))


@pytest.mark.parametrize("rows", [1, 2, 5, 37, 100])
def test_several_inputs_and_outputs_with_dynamic_shapes(either_program, rows):
    assert (either_program.input_count, either_program.output_count) == (4, 3)
    check_run(either_program, inputs(rows))


def test_inputs_of_any_layout(either_program):
    x, offsets, double, _ = inputs(6)
    x = np.asfortranarray(x)
    x.flags.writeable = False
    stepped_counter = np.array([1, 0, 2], np.float32)[::2]
    check_run(either_program, [x, offsets[::-1], np.ascontiguousarray(double), stepped_counter])


def test_an_input_that_suits_is_not_copied(program):
    arrays = inputs(3)
    assert program.run(arrays)[2].data_ptr() == arrays[0].ctypes.data


def test_a_read_only_input_is_not_written(program):
    arrays = inputs(3)
    arrays[3].flags.writeable = False
    with pytest.raises(ValueError, match="writes to input 3: .*read-only"):
        program.run(arrays)
    assert arrays[3].tolist() == [1, 2]


def test_outputs_are_outside_the_graph_and_outlive_the_program(probe_folder):
    x = tx.ones(2, 4, requires_grad=True)
    with pytest.warns(UserWarning, match="input 0 requires a gradient.*torch.export.save"):
        outputs = tx.Program(probe_folder / "probe.pt2").run([x, *inputs(2)[1:]])
    assert not any(output.requires_grad for output in outputs)
    np.testing.assert_allclose(outputs[0].tolist(), [[1.8, 2.2, 2.6], [2.8, 3.2, 3.6]], rtol=1e-6)


def test_run_warns_only_where_a_gradient_is_lost(probe_folder, recwarn):
    program = tx.Program(probe_folder / "uncompiled.pt2")
    x, rest = tx.ones(2, 4, requires_grad=True), inputs(2)[1:]
    program.run([x.detach(), *rest])
    program.forward([x, *rest])
    with tx.no_grad():
        program.run([x, *rest])
    assert not recwarn.list
    with pytest.warns(UserWarning, match="input 0 requires a gradient.*use `forward`"):
        program.run([x, *rest])


def test_differentiating_a_result_with_no_graph_names_the_way_out(probe_folder):
    loss = tx.Program(probe_folder / "uncompiled.pt2").forward(inputs(2))[0].sum()
    x = tx.ones([], requires_grad=True)
    for ask in loss.backward, lambda: loss.backward(x), lambda: tx.gradients([loss], [x]):
        with pytest.raises(ValueError, match=r"`set_requires_grad`.*`forward`"):
            ask()


def test_threads_share_a_program(program):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda rows: check_run(program, inputs(rows)), range(2, 60)))


@pytest.mark.parametrize(
    ("index", "array", "error", "cause"),
    [
        (0, np.ones((5, 4)), TypeError, "input 0 must be float32, not float64"),
        (1, np.ones(5, np.int32), TypeError, "input 1 must be int64, not int32"),
        (0, np.ones(4, np.float32), ValueError, r"shape \[4\], but must have 2 dimensions"),
        (0, np.ones((5, 3), np.float32), ValueError, "input 0 .* dim 1 must be 4"),
        (0, np.ones((101, 4), np.float32), ValueError, "input 0 .* dim 0 must be at most 100"),
        (0, np.ones((0, 4), np.float32), ValueError, "input 0 .* dim 0 must be at least 1"),
        (1, np.arange(4), ValueError, "input 1 .* dim 0 must be 5, to match"),
        (2, np.ones((8, 2)), ValueError, "input 2 .* dim 0 must be 10, to match"),
        (3, np.ones(1, np.float32), ValueError, "input 3 .* dim 0 must be 2"),
    ],
)
def test_a_wrong_input_is_refused_before_anything_runs(either_program, index, array, error, cause):
    arrays = inputs(5)
    counter, arrays[index] = arrays[3], array
    with pytest.raises(error, match=cause):
        either_program.run(arrays)
    assert counter.tolist() == [1, 2]


@pytest.mark.parametrize("count", [0, 3, 5])
def test_a_wrong_count_is_refused(program, count):
    with pytest.raises(ValueError, match=f"takes 4 inputs, but got {count}"):
        program.run((inputs(5) * 2)[:count])


def test_c_asks_for_the_count_without_running(probe_folder):
    library, handle, count = ctypes.CDLL(tx.library_path()), ctypes.c_void_p(), ctypes.c_size_t()
    path, cpu = os.fsencode(probe_folder / "probe.pt2"), ctypes.c_int64(1)
    assert library.tx_program_load(path, None, cpu, ctypes.byref(handle)) == 0
    none, two, buffer = ctypes.c_size_t(0), ctypes.c_size_t(2), (ctypes.c_void_p * 2)()
    assert library.tx_program_run(handle, None, none, None, none, ctypes.byref(count)) == 0
    assert count.value == 3
    too_small = library.tx_program_run(handle, None, none, buffer, two, ctypes.byref(count))
    library.tx_program_release(handle)
    assert too_small == 12


def test_a_model_is_picked_by_name(edited):
    path = edited(
        lambda name, content: (
            [(name.replace("/model/", f"/{model}/"), content) for model in ("first", "second")]
            if "/model/" in name
            else [(name, content)]
        )
    )
    check_run(tx.Program(path, "second"), inputs(3))
    with pytest.raises(ValueError, match='name one of ."first", "second"'):
        tx.Program(path)


@pytest.fixture
def refuses(tmp_path, monkeypatch, capfd):
    def check(path, error, cause, **options):
        scratch = tmp_path / "scratch"
        scratch.mkdir(exist_ok=True)
        monkeypatch.setenv("TMPDIR", str(scratch))
        with pytest.raises(error, match=f"{re.escape(str(path))}: .*{cause}"):
            tx.Program(path, **options)
        assert (os.listdir(scratch), capfd.readouterr().err) == ([], "")

    return check


METADATA, UNSUPPORTED = ".wrapper_metadata.json", NotImplementedError
EDITS = {
    "device": (replacing(METADATA, b'"cpu"', b'"cuda"'), RuntimeError, 'device "cuda", not cpu'),
    "system": (replacing(METADATA, b"linux", b"win32"), UNSUPPORTED, 'built for "win32"'),
    "machine": (replacing(METADATA, rb'MACHINE": "\w+', b'MACHINE": "vax'), UNSUPPORTED, '"vax"'),
    "CPU": (replacing(METADATA, rb'ISA": "', b'ISA": "AVX9000 '), UNSUPPORTED, 'with "AVX9000"'),
    "archive": (replacing("archive_version", b"0", b"7"), UNSUPPORTED, "another PyTorch"),
    "symbol": (
        replacing(".so", b"aoti_torch_cpu_mm_out", b"aoti_torch_cpu_zz_out"),
        UNSUPPORTED,
        "another PyTorch: this libtorch lacks aoti_torch_cpu_zz_out",
    ),
    "no checks": (replacing(".wrapper.cpp", b"check_input_", b""), UNSUPPORTED, "another PyTorch"),
    "no source": (without(".cpp"), UNSUPPORTED, "another PyTorch"),
    "no weights": (replacing(".wrapper.cpp", rb"true\) \{", b"false) {"), UNSUPPORTED, "weights"),
    "no library": (without(".so"), ValueError, "no compiled model"),
    "no ELF": (replacing(".so", b"^\x7fELF", b"text"), UNSUPPORTED, "code does not load"),
    "metadata": (replacing(METADATA, b"{", b""), ValueError, "corrupt"),
}


@pytest.mark.parametrize("case", EDITS)
def test_an_edited_package_is_refused(case, edited, refuses):
    change, error, cause = EDITS[case]
    refuses(edited(change), error, cause)


def test_a_damaged_file_is_refused(probe_folder, tmp_path, refuses):
    good, path = (probe_folder / "probe.pt2").read_bytes(), tmp_path / "model.pt2"
    refuses(path, FileNotFoundError, "No such file")
    middle = len(good) // 2
    for content, cause in [
        (b"", "is empty"),
        (good[:middle], "truncated or corrupt"),
        (good[:middle] + bytes([good[middle] ^ 1]) + good[middle + 1 :], "corrupt.*checksum"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (b"some text", "not a .pt2 package"),
    ]:
        path.write_bytes(content)
        refuses(path, ValueError, cause)


def test_other_model_files_are_told_how_to_export(tmp_path, refuses):
    advice = ".*torch.export.export.*aoti_compile_and_package"
    torch.save(Probe().state_dict(), tmp_path / "state.pt")
    tx.save_safetensors(tmp_path / "weights", {"t": np.ones(1)})
    refuses(tmp_path / "state.pt", ValueError, "pickle" + advice)
    refuses(tmp_path / "weights", ValueError, "safetensors" + advice)


def test_the_kind_is_told_from_the_contents(probe_folder):
    for name, kind in ("probe", "compiled"), ("uncompiled", "exported"):
        program = tx.Program((probe_folder / f"{name}.pt2").read_bytes())
        assert program.kind == kind
        check_run(program, inputs(3))


def test_a_package_is_called_with_nested_values_but_has_no_gradient(program):
    x, offsets, double, counter = inputs(3)
    y, rest = program(x, (offsets, double), counter=counter)
    assert (y.shape, list(rest), counter.tolist()) == ((3, 3), ["total", "same"], [2, 3])
    port = program.inputs[0]
    assert (port["dtype"], port["min"], port["max"]) == (tx.float32, [1, 4], [100, 4])
    assert [port["name"] for port in program.outputs] == [
        "output.0",
        "output.1.total",
        "output.1.same",
    ]
    with pytest.raises(NotImplementedError, match="input 0 requires a gradient"):
        program(tx.ones(3, 4, requires_grad=True), (offsets, double), counter=counter)
    with pytest.raises(NotImplementedError, match="keeps its weights in its code"):
        program.parameters()


def test_a_package_for_the_cpu_is_refused_for_a_gpu(probe_folder, refuses):
    refuses(probe_folder / "probe.pt2", RuntimeError, 'device "cpu", not cuda', device="cuda")


def test_a_program_runs_again_after_its_code_has_failed(program):
    arrays = inputs(3)
    arrays[1][2] = 10**6
    with pytest.raises(IndexError, match="out of bounds"):
        program.run(arrays)
    check_run(program, inputs(3))


def test_autograd_notices_a_write_to_an_input_and_minds_no_read(program):
    tensors = [tx.from_dlpack(array) for array in inputs(3)]
    weight = tx.ones([], requires_grad=True)
    read, written = ((weight * tensors[index]).sum() for index in (0, 3))
    program.run(tensors)
    read.backward()
    with pytest.raises(ValueError, match="modified by an inplace"):
        written.backward()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_runs_the_program_that_its_parent_warmed_up(program):
    outputs = program.run(inputs(100))[0].tolist()
    if (child := os.fork()) == 0:
        try:
            signal.alarm(300)
            os._exit(program.run(inputs(100))[0].tolist() != outputs)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
