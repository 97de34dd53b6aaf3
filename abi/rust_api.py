"""Reads the public items of a Rust library, as one fact a line, from the pages of rustdoc.

rustdoc follows the re-exports and expands the macros, so the pages hold what a user can name.
"""

import html
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from c_abi import output

AUTO_TRAITS = re.compile(r" (Send|Sync|Unpin|UnwindSafe|RefUnwindSafe) for ")


def facts(rlib: Path) -> list[str]:
    """Everything that a crate which depends on `rlib` may rely on."""
    with tempfile.TemporaryDirectory() as scratch:
        command = ["rustdoc", "--edition=2024", "--crate-name=api", "-", "-o", scratch]
        command += [f"--extern=tensorx={rlib}", f"-Ldependency={rlib.parent / 'deps'}"]
        output(*command, source="#[doc(inline)] pub use tensorx::*;")
        root = Path(scratch, "api")
        found: set[str] = set()
        for page in root.rglob("*.*.html"):
            kind, name, _ = page.name.split(".")
            path = ".".join(["tensorx", *page.parent.relative_to(root).parts, name])
            found.update(describe(kind, path, page.read_text()))
    return list(found)


def texts(pattern: str, markup: str) -> list[str]:
    """What the pattern captures, without tags, on one line, and without the names of parameters."""
    lines = []
    for captured in re.findall(pattern, markup, re.S):
        captured = re.sub(r"<(summary|a [^>]*tooltip).*?</(summary|a)>", "", captured)
        text = html.unescape(re.sub(r"<[^>]*>", "", captured.replace("<div", " <div")))
        text = re.sub(r"\( |,? \)", lambda bracket: bracket[0].strip(", "), " ".join(text.split()))
        lines.append(re.sub(r"(?<=[( ])[a-z_]\w*: ", "", text) if "fn " in text else text)
    return [line.removeprefix("pub ").rstrip(",") for line in lines]


def section(name: str, page: str) -> str:
    """What stands under one of the page's own headings. Those in docs have no class."""
    found = re.search(rf'<h2 id="{name}" class=(.*?)(<h2 id="[^"]+" class=|\Z)', page, re.S)
    return found[1] if found else ""


def describe(kind: str, path: str, page: str) -> Iterator[str]:
    # An item that is reached by two paths has one page, and a redirection to it.
    for declaration in texts(r'<pre class="rust item-decl">(.*?)</pre>', page):
        if kind not in ("struct", "enum", "trait"):
            yield f"{kind} {path}: {re.sub(r'; //.*', '', declaration).rstrip(';')}"
            return
        yield f"{kind} {path}"
        parts = {
            "field": texts(r'class="structfield .*?<code>(.*?)</code>', section("fields", page)),
            "variant": texts(r'<h3 class="code-header">(.*?)</h3>', section("variants", page)),
            "requirement": texts(r'id="tymethod\..*?<h4 class="code-header">(.*?)</h4>', page),
        }
        # A user may write out all the parts, and then one more would break that code.
        is_closed = not re.search(r"non_exhaustive|private fields", declaration)
        for part, lines in parts.items():
            yield from (f"{part} {path}: {line}" for line in lines)
            if lines and is_closed:
                yield f"{kind} {path}: {len(lines)} {part}s"
    own = section("implementations", page) + section("provided-methods", page)
    for member in texts(r'<h4 class="code-header">(.*?)</h4>', own):
        name = re.findall(r"(?:fn|const(?! fn| unsafe)) (?:r#)?(\w+)", member)[0]
        yield f"member {path}.{name}: {member}"
    headers = r'<h3 class="code-header">(.*?)</h3>'
    written = section("trait-implementations", page) + section("foreign-impls", page)
    automatic = texts(headers, section("synthetic-implementations", page))
    for header in [*texts(headers, written), *filter(AUTO_TRAITS.search, automatic)]:
        if "StructuralPartialEq" not in header:
            yield f"impl {path}: {header}"


def still_holds(old: str, current: list[str]) -> bool:
    """Even a more general signature can break type inference: a fact is there or it is not."""
    return old in current
