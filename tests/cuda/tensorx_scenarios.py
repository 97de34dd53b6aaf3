"""What `tensorx` does on each kind of machine. `test_cuda_from_python.py` runs one class at a time.

None imports PyTorch: the checks beside it are in `gpu/`, and run on the simulator too.
"""

import ctypes
import os
import struct
import sys
import threading
import unittest
import weakref
from concurrent.futures import ThreadPoolExecutor

import simulation
import tensorx as tx
from simulation import LEGACY_STREAM, PER_THREAD_STREAM

MIB = 1 << 20


def driver_on_gpu_1():
    driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    assert driver.cuInit(0) == driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 1) == 0
    assert driver.cuCtxSetCurrent(context) == 0
    return driver


def device_memory(contents):
    driver, address, size = driver_on_gpu_1(), ctypes.c_void_p(), ctypes.c_size_t(len(contents))
    assert driver.cuMemAlloc_v2(ctypes.byref(address), size) == 0
    assert driver.cuMemcpyHtoDAsync_v2(address, contents, size, None) == 0
    return address.value


def new_stream():
    stream = ctypes.c_void_p()
    assert driver_on_gpu_1().cuStreamCreate(ctypes.byref(stream), 1) == 0
    return stream.value


class Array:
    def __init__(self, address, **changes):
        described = {"version": 3, "shape": (4,), "typestr": "<f4", "data": (address, False)}
        self.__cuda_array_interface__ = described | changes


class Relay:
    """Another library's tensor, which notes the streams that consumers name."""

    def __init__(self, tensor):
        self.tensor, self.streams = tensor, []
        self.__dlpack_device__ = tensor.__dlpack_device__

    def __dlpack__(self, *, stream, **options):
        self.streams.append(stream)
        return self.tensor.__dlpack__(stream=-1, **options)


def calls_of(action):
    simulation.Controls().mark("start")
    action()
    return [(call.name, call["stream"]) for call in simulation.read_log(after="start")]


def libtorch_is_mapped():
    with open("/proc/self/maps") as maps:
        return "libtorch" in maps.read()


class NoDriver(unittest.TestCase):
    def test_counts_and_lists_are_empty(self):
        self.assertEqual((tx.cuda.available(), tx.cuda.device_count()), (False, 0))
        self.assertEqual(tx.cuda.devices() + tx.cuda.usable_devices(), [])
        self.assertIsNone(tx.cuda.utilization())

    def test_what_names_a_gpu_blames_the_driver_and_loads_no_libtorch(self):
        tx.cuda.manual_seed_all(1)
        tx.cuda.empty_cache()
        for function in [tx.cuda.memory_stats, tx.cuda.Stream, tx.cuda.current_device]:
            self.assertRaisesRegex(RuntimeError, "CUDA driver", function)
        self.assertFalse(libtorch_is_mapped())

    def test_a_tensor_labelled_cuda_passes_through(self):
        source = Array(0x7000, stream=0x9000)
        alive, x = weakref.ref(source), tx.cuda.from_array_interface(source)
        for stream in [None, -1, 1, 2, 3, 0x9000]:
            y = tx.from_dlpack(x.__dlpack__(stream=stream, max_version=(1, 0)))
            self.assertEqual((y.device, y.data_ptr()), ("cuda:0", 0x7000))
        self.assertEqual(y.__cuda_array_interface__["data"], (0x7000, False))
        self.assertRaisesRegex(RuntimeError, "CUDA driver", y.to_device, "cpu")
        relay = Relay(x)
        self.assertEqual((tx.from_dlpack(relay).device, relay.streams), ("cuda:0", [1]))
        del source, x, y, relay
        self.assertIsNone(alive())


class DriverOnly(unittest.TestCase):
    def setUp(self):
        self.address = device_memory(struct.pack("4f", 0, 1, 2, 3))
        self.x = tx.cuda.from_array_interface(Array(self.address))

    def tearDown(self):
        self.assertFalse(libtorch_is_mapped())

    def test_devices_and_figures(self):
        self.assertEqual(tx.cuda.devices()[0], (0, "Simulated GPU A", 256 * MIB, (9, 0)))
        self.assertEqual([tx.cuda.utilization(), tx.cuda.utilization(1)], [37, 81])
        simulation.Controls().occupy(0, 100 * MIB)
        self.assertEqual(tx.cuda.memory_stats(), (108 * MIB, 256 * MIB, 0, 0, 0, 0))

    def test_dlpack_makes_the_named_stream_wait(self):
        own = new_stream()
        for stream, waiter in [
            (None, None),
            (1, None),
            (-1, None),
            (2, PER_THREAD_STREAM),
            (own, own),
        ]:
            expected = [("record", LEGACY_STREAM), ("wait", waiter)] if waiter else []
            self.assertEqual(calls_of(lambda s=stream: self.x.__dlpack__(stream=s)), expected)

    def test_dlpack_refuses_what_is_no_stream(self):
        on_host = self.x.to_device("cpu")
        for tensor, stream in [(self.x, 0), (self.x, -2), (on_host, 0), (on_host, 1)]:
            self.assertRaisesRegex(ValueError, "stream", tensor.__dlpack__, stream=stream)
        self.assertRaisesRegex(BufferError, "3 is not a CUDA stream", self.x.__dlpack__, stream=3)

    def test_the_array_interface_keeps_layout_flag_and_owner(self):
        given = {"shape": (2, 2), "strides": (-4, 8), "data": (self.address + 4, True)}
        source = Array(0, **given)
        alive, x = weakref.ref(source), tx.from_dlpack(source)
        del source
        self.assertEqual((x.device, x.is_read_only), ("cuda:1", True))
        self.assertEqual(x.tolist(), [[1, 3], [0, 2]])
        expected = given | {"version": 3, "typestr": "<f4", "stream": 1}
        self.assertEqual(x.__cuda_array_interface__, expected)
        self.assertIsNotNone(alive())
        del x
        self.assertIsNone(alive())

    def test_the_array_interface_waits_for_its_stream(self):
        own = new_stream()
        calls = calls_of(lambda: tx.cuda.from_array_interface(Array(self.address, stream=own)))
        self.assertEqual(calls, [("record", own), ("wait", LEGACY_STREAM)])

    def test_each_of_numpys_types_goes_there_and_back(self):
        types = {"|b1": "bool", "|i1": "int8", "<u2": "uint16", "<f2": "float16"}
        for typestr, name in (types | {"<i8": "int64", "<c16": "complex128"}).items():
            x = tx.cuda.from_array_interface(Array(self.address, shape=(), typestr=typestr))
            self.assertEqual((x.dtype, x.__cuda_array_interface__["typestr"]), (name, typestr))

    def test_an_empty_array_has_no_address(self):
        x = tx.cuda.from_array_interface(Array(0, shape=(0, 3)))
        self.assertEqual((x.shape, x.__cuda_array_interface__["data"]), ((0, 3), (0, False)))

    def test_host_memory_has_no_array_interface(self):
        self.assertFalse(hasattr(self.x.to_device("cpu"), "__cuda_array_interface__"))
        self.assertRaises(TypeError, tx.cuda.from_array_interface, [1])

    def test_a_malformed_array_interface_is_refused_and_not_kept(self):
        cases = [
            ("newer than 3", {"version": 4}),
            ("`shape` is missing", {"shape": None}),
            ("`shape` must be", {"shape": 4}),
            ("negative", {"shape": (-1,)}),
            ("overflow|too large", {"shape": (1 << 62, 4)}),
            ("byte order", {"typestr": ">f4"}),
            ("not a bool or a number", {"typestr": "|V2"}),
            ("not a bool or a number", {"typestr": "<f16"}),
            ("do not suit", {"strides": (4, 4)}),
            ("whole elements", {"strides": (6,)}),
            ("mask", {"mask": self.x}),
            ("names no stream", {"stream": 0}),
            ("`data` must be", {"data": (-1, False)}),
            ("not memory that CUDA knows", {"data": (id(self), False)}),
            ("not memory that CUDA knows", {"data": (0, False)}),
        ]
        for words, changes in cases:
            with self.subTest(changes):
                source = Array(self.address, **changes)
                references = sys.getrefcount(source)
                self.assertRaisesRegex(BufferError, words, tx.cuda.from_array_interface, source)
                self.assertEqual(sys.getrefcount(source), references)

    def test_a_forked_child_is_told_why_it_has_no_gpu(self):
        child = os.fork()
        if child == 0:
            try:
                tx.cuda.finish_releases()
                tx.cuda.memory_info()
            except RuntimeError as error:
                os._exit("forked" not in str(error) or tx.cuda.available())
            finally:
                os._exit(1)
        self.assertEqual(os.waitpid(child, 0)[1], 0)


class NoNvml(unittest.TestCase):
    def test_utilization_is_absent(self):
        self.assertIsNone(tx.cuda.utilization(1))


class Libraries(unittest.TestCase):
    """NVIDIA's own libraries find that the driver is not one, and fail."""

    def test_their_failures_are_the_devices(self):
        x = tx.zeros((1, 1, 4, 4), device="cuda:0")
        for words, operator, *arguments in [
            ("cuFFT error", "fft_rfft", x),
            ("cusolver error", "linalg_qr", x),
            ("CUDA driver error", "i0", x),
            ("(?i)cudnn", "cudnn_grid_sampler", x, tx.zeros((1, 2, 2, 2), device="cuda:0")),
        ]:
            with self.subTest(operator):
                self.assertRaisesRegex(RuntimeError, words, tx.call, operator, *arguments)


class PerThreadStream(unittest.TestCase):
    def test_a_backward_pass_stays_on_the_thread_whose_stream_it_is(self):
        threads = []
        with tx.cuda.Stream.adopt(PER_THREAD_STREAM):
            x = tx.ones((2,), device="cuda:0").set_requires_grad(True)
            y = x * 2
            y.register_hook(lambda _: threads.append(threading.get_ident()))
            y.backward(tx.ones((2,), device="cuda:0"))
        self.assertEqual(threads, [threading.get_ident()])

        with self.assertWarnsRegex(Warning, "second thread"), ThreadPoolExecutor(1) as other:
            other.submit(tx.cuda.set_current_stream, PER_THREAD_STREAM).result()


class OneStream(unittest.TestCase):
    def test_the_copy_of_a_read_only_input_is_not_read_back(self):
        x, y = (tx.zeros((4,), device="cuda:0") for _ in range(2))
        calls = calls_of(lambda: tx.call("_foreach_add_.List", [y], [x.to_read_only()]))
        self.assertEqual(calls, [("copy", LEGACY_STREAM), ("launch", LEGACY_STREAM)])

    def test_an_export_on_the_stream_of_every_allocation_is_released_with_no_event(self):
        tensors = [tx.zeros((4,), device="cuda:0")]
        simulation.Controls().hold(0, LEGACY_STREAM)
        self.assertEqual(calls_of(lambda: tensors.pop().__dlpack__()), [])
        self.assertEqual(tx.cuda.active_bytes(), 0)


class OldSecondGpu(unittest.TestCase):
    def test_it_is_left_out_with_a_warning(self):
        with self.assertWarnsRegex(Warning, r"cuda:1 \(Simulated GPU B.* 5\.2\).*no kernel"):
            self.assertEqual([gpu.index for gpu in tx.cuda.usable_devices()], [0])

    def test_a_producer_is_given_the_current_stream(self):
        relay, own = Relay(tx.zeros((1,)).to_device("cuda:1")), new_stream()
        with tx.cuda.Stream.adopt(own, 1):
            self.assertEqual(calls_of(lambda: tx.from_dlpack(relay)), [])
        tx.from_dlpack(relay)
        self.assertEqual(relay.streams, [own, LEGACY_STREAM])

    def test_the_run_time_compilers_refusal_is_told_without_the_kernels_source(self):
        with self.assertRaisesRegex(RuntimeError, "^aten::i0: nvrtc: error.*architecture"):
            tx.call("i0", tx.empty((4,), device="cuda:1"))

    def test_the_array_interface_waits_for_no_stream_but_its_own(self):
        address, own, theirs = device_memory(bytes(16)), new_stream(), new_stream()
        for described, producer in [({"stream": theirs}, theirs), ({}, 1), ({"version": 2}, 1)]:
            with tx.cuda.Stream.adopt(own, 1):
                array = Array(address, **described)
                calls = calls_of(lambda array=array: tx.cuda.from_array_interface(array))
            self.assertEqual(calls, [("record", producer), ("wait", own)])

    def test_what_is_no_stream_cannot_be_current(self):
        self.assertRaises(TypeError, tx.cuda.set_current_stream, "side")
        self.assertRaises(ValueError, tx.cuda.set_current_stream, -1)
        self.assertRaisesRegex(RuntimeError, "cuda:0", tx.cuda.set_current_stream, new_stream())
        self.assertEqual(tx.cuda.current_stream().handle, LEGACY_STREAM)


if __name__ == "__main__":
    unittest.main()
