"""Checks that hold with or without a GPU."""

import unittest
from pathlib import Path

import gpu_demo
import tensorx as tx
import torch
from gpu_rig import HAS_GPU


class Host(unittest.TestCase):
    def test_the_library_is_the_one_in_the_bundle(self):
        self.assertIn(Path(__file__).resolve().parent, Path(tx.library_path()).parents)

    def test_the_summary_names_the_gpu(self):
        print(summary := tx.hardware_summary())
        self.assertIn(torch.cuda.get_device_name() if HAS_GPU else "no GPU", summary)

    def test_operators_run_on_pytorchs_memory(self):
        x = torch.tensor([[1.0, -2.0], [3.0, 4.0]])
        ours = tx.from_dlpack(x)
        self.assertEqual(ours.data_ptr(), x.data_ptr())
        self.assertEqual(ours.matmul(ours).relu().tolist(), (x @ x).relu().tolist())

    def test_the_demo_learns_on_the_cpu(self):
        self.assertGreaterEqual(gpu_demo.accuracy_on("cpu"), 0.95)

    def test_pytorch_counts_as_many_gpus(self):
        self.assertEqual(tx.cuda.available(), torch.cuda.is_available())
        self.assertEqual(tx.cuda.device_count(), torch.cuda.device_count())

    def test_the_probe_passes_or_blames_the_driver(self):
        if HAS_GPU:
            self.assertIsNone(tx.cuda.probe_device("cuda:0"))
        else:
            self.assertRaisesRegex(RuntimeError, "driver", tx.cuda.probe_device, "cuda:0")
            self.assertIsNone(tx.cuda.utilization())
