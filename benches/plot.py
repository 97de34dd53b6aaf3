"""Draws the small operators' and the programs' rows. usage: make bench | plot.py PICTURE"""

import re
import sys

from matplotlib.axes import Axes
from matplotlib.figure import Figure

OPERATORS = ["add", "relu", "matmul", "linear", "sum", "transpose"]
PANELS = {
    "C": "C, against at:: from C++",
    "tx_call": "tx_call, against at::",
    "Python": "Python, against PyTorch",
}
PROGRAMS = [
    ("tanh network, C, batch 1", "TorchScript"),
    ("tanh network, Python, batch 1", "PyTorch eager"),
    ("tanh network, Python, batch 1", "ONNX Runtime"),
    ("tanh network, C, batch 64", "TorchScript"),
    ("tanh network, C, with gradient", "TorchScript"),
    ("tanh network, C, two threads", "one thread"),
    ("ResNet-18, batch 1", "PyTorch eager"),
    ("MiniLM, batch 1", "PyTorch eager"),
    ("ResNet-18, load in a new process", "import torch, torch.export.load"),
    ("ResNet-18, load", "torch.export.load"),
]
ROW = re.compile(
    r"^(.+?) +([\d.]+) \(([\d.]+) to ([\d.]+)\) +\d+ ns against +\d+  (.+)$", re.MULTILINE
)


def draw(axes: Axes, title: str, bars: dict[str, list[str]]) -> None:
    """Each bar has a ratio and its quartiles."""
    for row, (name, figures) in enumerate(reversed(bars.items())):
        ratio, low, high = map(float, figures)
        axes.barh(name, ratio, xerr=[[ratio - low], [high - ratio]], color="#8db8e0")
        axes.text(high + 0.02 if high < 0.2 else 0.02, row, f"{ratio:.2f}", va="center")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_title(title, fontsize=10)


def main(picture: str) -> None:
    found = ROW.findall(sys.stdin.read())
    by_work = {work: figures for work, *figures, _ in found}
    by_both = {(work, peer): figures for work, *figures, peer in found}
    figure = Figure(figsize=(9, 5.8), layout="constrained")
    top, bottom = figure.subfigures(2, 1, height_ratios=[3, 4], squeeze=False)[:, 0]
    panels = top.subplots(1, len(PANELS), sharex=True, sharey=True, squeeze=False)[0]
    for axes, (way, title) in zip(panels, PANELS.items(), strict=True):
        draw(axes, title, {name: by_work[f"{way} {name}"] for name in OPERATORS})
    top.suptitle("Small operators, on 4x4 float32", fontsize=10)
    bars = {f"{work}, against {peer}": by_both[work, peer] for work, peer in PROGRAMS}
    draw(bottom.subplots(), "Exported programs", bars)
    figure.supxlabel("time as a multiple of the peer's; lower is better", fontsize=10)
    figure.savefig(picture, dpi=100, metadata={"Software": None})


if __name__ == "__main__":
    main(sys.argv[1])
