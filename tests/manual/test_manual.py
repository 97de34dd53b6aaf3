"""The manual's links lead somewhere, and its pages open with code that other tests run."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("crates/*/README.md")])
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
# The file that each block of code on a page is taken from, or None for a sketch. Other tests run
# these files. The guides of the languages that are not here are checked beside their bindings.
QUOTED = {
    "README.md": ["examples/first_model/run.c"],
    "docs/cuda.md": ["tests/cuda/cuda_example.py"],
    "docs/dlpack.md": ["tests/exchange/programs/tour.py", "tests/exchange/programs/hand_over.c"],
    "docs/install.md": ["tests/install/programs/CMakeLists.txt", "tests/install/programs/main.rs"],
    "docs/kernels.md": ["examples/kernel/cube.c", "examples/kernel/use_cube.py"],
    "docs/models.md": [
        "examples/classify/export.py",
        "examples/classify/classify.c",
        "examples/potential/train.cpp",
    ],
    "docs/rust.md": ["crates/tensorx/examples/tour.rs"],
    "docs/training.md": [
        "examples/first_model/export.py",
        "examples/first_model/train.cpp",
        "examples/resume/fit.py",
        None,
    ],
    "docs/weights.md": ["examples/weights/convert.py"],
}


def prose(page):
    return FENCED.sub("", page.read_text())


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_each_link_leads_to_a_file_and_a_heading(page):
    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    assert [link for link in links if not leads_somewhere(page, link)] == []


@pytest.mark.parametrize("page", QUOTED)
def test_a_page_quotes_its_examples(page):
    blocks = FENCED.findall((ROOT / page).read_text())
    shown = [code for language, code in blocks if language not in ("sh", "text", "toml")]
    for code, file in zip(shown, QUOTED[page], strict=True):
        if file:
            assert " ".join(code.split()) in " ".join((ROOT / file).read_text().split()), file
