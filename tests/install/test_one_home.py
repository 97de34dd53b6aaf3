"""What the backend assumes of libtorch stays in crates/torch/cpp/assumed."""

import re

from user_machine import CHECKOUT

SOURCE = CHECKOUT / "crates/torch/cpp"
# Private headers, tests of the version, and the thread's raw dispatch keys.
ASSUMED = r"#include <torch/csrc/|TORCH_VERSION|TENSORX_SINCE|raw_local_dispatch_key_set"


def test_no_other_source_has_a_private_header_or_tells_versions_apart():
    sources = [file for file in SOURCE.rglob("*.*") if re.search(ASSUMED, file.read_text())]
    assert {file.parent for file in sources} == {SOURCE / "assumed"}
