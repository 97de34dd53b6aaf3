"""Devices, memory figures and settings, against `torch.cuda` and `nvidia-smi`."""

import shutil
import subprocess
import time
import unittest

import tensorx as tx
import torch
from gpu_rig import ABOUT_A_SECOND, MIB, SIMULATED, needs_gpu

# Other processes may use a real GPU between two readings.
SLACK = 0 if SIMULATED else 64 * MIB


def pytorchs_figures(index):
    return (
        torch.cuda.memory_allocated(index),
        torch.cuda.max_memory_allocated(index),
        torch.cuda.memory_reserved(index),
        torch.cuda.max_memory_reserved(index),
    )


def zeros_of(size, index=0):
    return tx.zeros((size,), dtype="uint8", device=f"cuda:{index}")


@needs_gpu
class AgainstPyTorch(unittest.TestCase):
    def setUp(self):
        # Tensors cut from a block that an earlier test left would keep it from being given back.
        torch.cuda.empty_cache()

    def assert_same_figures(self, index):
        cuda = tx.cuda
        one_by_one = [cuda.active_bytes, cuda.peak_active_bytes]
        one_by_one += [cuda.allocated_bytes, cuda.peak_reserved_bytes]
        self.assertEqual(tuple(figure(index) for figure in one_by_one), pytorchs_figures(index))
        stats = cuda.memory_stats(index)
        self.assertEqual(stats[2:], pytorchs_figures(index))
        free, total = torch.cuda.mem_get_info(index)
        for ours in [stats[:2], cuda.memory_info(index)]:
            self.assertAlmostEqual(ours[0], total - free, delta=SLACK)
            self.assertEqual(ours[1], total)
        return stats

    def test_devices(self):
        theirs = map(torch.cuda.get_device_properties, range(torch.cuda.device_count()))
        expected = [(i, p.name, p.total_memory, (p.major, p.minor)) for i, p in enumerate(theirs)]
        self.assertEqual(tx.cuda.devices(), expected)
        self.assertEqual(tx.cuda.usable_devices(), expected)
        index, name, _, capability = expected[-1]
        self.assertEqual(tx.cuda.device_name(index), name)
        self.assertEqual(tx.cuda.compute_capability(index), capability)

    def test_memory_figures_follow_both_libraries_tensors(self):
        index = torch.cuda.device_count() - 1
        theirs = torch.empty(3 * MIB, dtype=torch.uint8, device=index)
        before = self.assert_same_figures(index)
        ours = zeros_of(32 * MIB, index)
        self.assertEqual(
            self.assert_same_figures(index).active_bytes - before.active_bytes, 32 * MIB
        )
        del ours
        cached = self.assert_same_figures(index)
        self.assertGreaterEqual(cached.peak_active_bytes, cached.active_bytes + 32 * MIB)
        tx.cuda.empty_cache()
        tx.cuda.reset_peak_stats(index)
        after = self.assert_same_figures(index)
        self.assertLessEqual(after.reserved_bytes, cached.reserved_bytes - 32 * MIB)
        self.assertEqual(after.peak_active_bytes, after.active_bytes)
        del theirs

    def test_memory_runs_out_and_recovers(self):
        share, held = tx.cuda.memory_info().total // 5, []
        with self.assertRaisesRegex(MemoryError, "out of memory"):
            for _ in range(6):
                held.append(zeros_of(share))
        self.assertTrue(held)
        held.clear()
        self.assertEqual(zeros_of(share).numel(), share)
        tx.cuda.empty_cache()
        self.assertEqual(tx.tensor([1.0, 2.0], device="cuda:0").tolist(), [1.0, 2.0])

    def test_an_index_out_of_range_is_an_index_error(self):
        count = torch.cuda.device_count()
        self.assertRaisesRegex(IndexError, f"no CUDA device {count}", zeros_of, 1, count)
        self.assertRaises(IndexError, tx.cuda.active_bytes, -1)

    def test_settings_are_shared(self):
        last = torch.cuda.device_count() - 1
        torch.cuda.init()
        tx.cuda.manual_seed_all(2**63 + 5)
        seeds = {generator.initial_seed() for generator in torch.cuda.default_generators}
        self.assertEqual(seeds, {2**63 + 5})
        for index, flag in [(last, True), (0, False)]:
            tx.cuda.set_current_device(index)
            tx.cuda.set_cudnn_benchmark(flag)
            self.assertEqual(
                (tx.cuda.current_device(), torch.cuda.current_device()), (index, index)
            )
            self.assertIs(torch.backends.cudnn.benchmark, flag)


def nvidia_smi(field):
    gpu = f"GPU-{torch.cuda.get_device_properties(0).uuid}"
    command = ["nvidia-smi", "-i", gpu, f"--query-gpu={field}", "--format=csv,noheader,nounits"]
    return subprocess.check_output(command, text=True).strip()


@needs_gpu
@unittest.skipIf(SIMULATED, "nvidia-smi is not simulated")
@unittest.skipUnless(shutil.which("nvidia-smi"), "no nvidia-smi")
class AgainstNvidiaSmi(unittest.TestCase):
    def test_the_device(self):
        self.assertEqual(tx.cuda.device_name(), nvidia_smi("name"))
        self.assertEqual("{}.{}".format(*tx.cuda.compute_capability()), nvidia_smi("compute_cap"))
        # nvidia-smi also counts what the driver reserves for itself.
        total = int(nvidia_smi("memory.total")) * MIB
        self.assertAlmostEqual(tx.cuda.memory_info().total, total, delta=total / 10)

    def test_an_allocation_shows_in_both(self):
        zeros_of(1)
        tx.cuda.empty_cache()
        ours, theirs = tx.cuda.memory_info().used, int(nvidia_smi("memory.used"))
        held = zeros_of(512 * MIB)
        grown = (int(nvidia_smi("memory.used")) - theirs) * MIB
        self.assertAlmostEqual(grown, held.numel(), delta=SLACK)
        self.assertAlmostEqual(tx.cuda.memory_info().used - ours, grown, delta=SLACK)

    def test_a_busy_gpu_shows_in_both(self):
        torch.cuda._sleep(5 * ABOUT_A_SECOND)
        time.sleep(2.5)  # NVML's sample period is up to a second.
        ours, theirs = tx.cuda.utilization(), int(nvidia_smi("utilization.gpu"))
        torch.cuda.synchronize()
        self.assertGreater(theirs, 50)
        self.assertAlmostEqual(ours, theirs, delta=25)
