"""The manual's links lead somewhere, and its pages open with code that other tests run."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("crates/*/README.md")])
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
OPENINGS = {
    "README.md": ["examples/first_model/run.c"],
    "docs/models.md": ["examples/classify/export.py", "examples/classify/classify.c"],
    "docs/training.md": ["examples/first_model/export.py", "examples/first_model/train.cpp"],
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


@pytest.mark.parametrize("page", OPENINGS)
def test_a_page_opens_with_its_examples(page):
    blocks = FENCED.findall((ROOT / page).read_text())
    shown = [code for language, code in blocks if language != "sh"][: len(OPENINGS[page])]
    for code, file in zip(shown, OPENINGS[page], strict=True):
        lines = [line.strip() for line in (ROOT / file).read_text().splitlines()]
        assert "\n".join(line.strip() for line in code.splitlines()) in "\n".join(lines), file
