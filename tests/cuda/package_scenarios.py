"""A compiled package on the simulator's second GPU. `c/compiled_model.c` stands in for its code.

The last test breaks CUDA for the process.
"""

import ctypes
import itertools
import json
import os
import struct
import subprocess
import tempfile
import unittest
import zipfile
from pathlib import Path

import simulation
import tensorx as tx
from simulation import ILLEGAL_ADDRESS, LEGACY_STREAM
from tensorx_scenarios import Array, calls_of, device_memory

FOLDER = tempfile.TemporaryDirectory()
LIBRARY = Path(FOLDER.name, "model.so")
SERIAL = itertools.count()
SOURCE = """
Model::Model() : AOTInductorModelBase(1, 1, 0, device_str, std::move(cubin_dir), true) {}
static void check_input_0(AtenTensorHandle* input_handles) {
    ConstantHandle arg0_1 = ConstantHandle(input_handles[0]);
    int32_t arg0_1_expected_dtype = aoti_torch_dtype_float32();
    int32_t arg0_1_expected_device_type = 1;
    if (2 != arg0_1_size[0]) {}
    if (1 != arg0_1_stride[0]) {}
}
void Model::run_impl() { output_handles[0] = buf0.release(); }
"""
LOADS = 'kernels_.k = loadKernel("k.cubin");'
READS = "/* 'mutated_arg_names': ['in_out_ptr0'] */ aoti_torch_cuda__addmm(buf0); " + LOADS
WRITERS = [
    "/* 'mutated_arg_names': ['in_ptr0', 'out_ptr1'] */ " + LOADS,
    "aoti_torch_copy_(arg0_1, buf0, 0);",
    "aoti_torch_index_put_out(arg0_1, arg0_1);",
    LOADS,
]
# The ABI version and the flags in the ELF header of what ptxas makes for each.
CUBINS = {80: (7, 0x500550), 86: (7, 0x560556), 90: (7, 0x5A0D5A), 120: (8, 0x600780A)}
simulator = simulation.Controls()


def setUpModule():
    runtime = os.environ["LD_PRELOAD"].split(os.pathsep)[0]
    source = Path(__file__).with_name("c") / "compiled_model.c"
    subprocess.run(["cc", *simulation.FLAGS.split(), source, runtime, "-o", LIBRARY], check=True)
    unittest.addModuleCleanup(FOLDER.cleanup)


def load(code=READS, cubin=None, device="cuda:1", **noted):
    path = Path(FOLDER.name, f"{next(SERIAL)}.pt2")
    metadata = {"AOTI_DEVICE_KEY": "cuda", "AOTI_CPU_ISA": ""} | noted
    files = {
        "wrapper.cpp": SOURCE + code,
        "wrapper_metadata.json": json.dumps(metadata),
        "wrapper.so": LIBRARY.read_bytes(),
    }
    if cubin:
        files["cubin"] = struct.pack("<4s4xB39xI12x", b"\x7fELF", *CUBINS[cubin])
    with zipfile.ZipFile(path, "w") as archive:
        for ending, contents in files.items():
            archive.writestr(f"m/data/aotinductor/model/m.{ending}", contents)
    return tx.Program(path, device=device)


def pair(read_only=False, **changes):
    address = device_memory(bytes(16))
    described = {"shape": (2,), "data": (address, read_only)} | changes
    return tx.cuda.from_array_interface(Array(0, **described))


def names_of(action):
    simulator.mark("start")
    action()
    return [call.name for call in simulation.read_log(after="start")]


def is_a_wait(name):
    return "synchronize" in name or name == "host_blocked"


class Package(unittest.TestCase):
    def tearDown(self):
        simulator.release()
        tx.cuda.finish_releases()

    def test_it_runs_on_its_own_gpus_stream_and_leaves_the_current_gpu(self):
        x, side = pair(), tx.cuda.Stream(1)
        tx.cuda.set_current_device(0)
        program = load()
        self.assertEqual(tx.cuda.current_device(), 0)
        with tx.cuda.Stream(0), side:
            simulator.mark("start")
            program.run([x])
        launches = [call for call in simulation.read_log(after="start") if call.name == "launch"]
        self.assertEqual([call.fields for call in launches], [{"device": 1, "stream": side.handle}])
        self.assertEqual(tx.cuda.current_device(), 0)

    def test_a_run_is_queued_behind_the_one_before_and_the_host_goes_on(self):
        x, side, program = pair(), tx.cuda.Stream(1), load()
        simulator.hold(1, LEGACY_STREAM)
        program.run([x])
        with side:
            calls = calls_of(lambda: program.run([x]))
        self.assertEqual(calls, [(name, side.handle) for name in ["wait", "launch", "record"]])

    def test_runs_and_a_release_are_captured(self):
        x, side, program, other = pair(), tx.cuda.Stream(1), load(), load()
        driver, graph, count = simulator.driver, ctypes.c_void_p(), ctypes.c_size_t()
        program.run([x])
        with side:
            self.assertEqual(driver.cuStreamBeginCapture_v2(ctypes.c_void_p(side.handle), 0), 0)
            try:
                program.run([x])
                program.run([x])
                del other
            finally:
                ended = driver.cuStreamEndCapture(ctypes.c_void_p(side.handle), ctypes.byref(graph))
        self.assertEqual(ended, 0)
        driver.cuGraphGetNodes(graph, None, ctypes.byref(count))
        self.assertEqual(count.value, 2)
        self.assertIn("free", names_of(tx.cuda.finish_releases))

    def test_a_copied_input_is_not_waited_for_if_the_code_only_reads(self):
        program = load()
        for x in pair(read_only=True), pair(strides=(8,)):
            names = names_of(lambda x=x: program.run([x]))
            self.assertEqual(list(filter(is_a_wait, names)), [])
            self.assertEqual(names.count("launch") + names.count("copy"), 2)

    def test_code_that_may_write_has_its_copy_written_back_or_checked(self):
        for code in WRITERS:
            program, spaced, fixed = load(code), pair(strides=(8,)), pair(read_only=True)
            names = names_of(lambda x=spaced, program=program: program.run([x]))
            self.assertEqual((names.count("launch"), any(map(is_a_wait, names))), (3, False))
            names = names_of(lambda x=fixed, program=program: program.run([x]))
            self.assertTrue(any(map(is_a_wait, names)), code)

    def test_kernels_for_another_gpu_are_refused(self):
        for built, index, runs in [(80, 1, 1), (86, 1, 1), (90, 1, 0), (86, 0, 0), (120, 0, 0)]:
            said = f"built for compute capability {built / 10}, and cuda:{index} has"
            for how in {"cubin": built}, {"AOTI_COMPUTE_CAPABILITY": str(built)}:
                if runs:
                    load(device=f"cuda:{index}", **how)
                else:
                    self.assertRaisesRegex(RuntimeError, said, load, device=f"cuda:{index}", **how)

    def test_host_code_for_another_cpu_is_refused(self):
        self.assertRaisesRegex(NotImplementedError, "AVX9000", load, AOTI_CPU_ISA="AVX9000")

    def test_zz_after_a_kernel_has_failed_a_run_says_so_and_the_release_is_harmless(self):
        x, program = pair(), load()
        simulator.break_context(ILLEGAL_ADDRESS)
        with self.assertRaisesRegex(RuntimeError, "illegal memory.*cannot be used again"):
            program.run([x])
        del program
        tx.cuda.finish_releases()


if __name__ == "__main__":
    unittest.main()
