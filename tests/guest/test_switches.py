"""The policy table, the switches in the environment, and what the doctor says of them."""

import re

import pytest
import tensorx as tx
from tensorx._native.doctor import doctor

REPORT = """
    import tensorx as tx
    x = tx.ones([3])
    # A block that is kept is the next one given out.
    print("reused", len({(x + x).data_ptr() for _ in range(3)}) == 1, (x + x).tolist())
    print(tx._native.doctor.doctor())
"""


def test_every_row_of_the_policy_table_resolves_on_this_pytorch():
    count = re.search(r"^guards: (\d+) operators named, 0 unresolved$", doctor(), re.MULTILINE)
    assert count and int(count[1]) > 250, doctor()


def test_every_operator_that_a_row_selects_by_a_parameter_resolves_too():
    names = [name for name in tx.operator_names() if name.startswith("aten::")]
    assert len([tx.Operator(name) for name in names]) > 2500


@pytest.mark.parametrize(
    "variables, lines",
    [
        ({}, ["reused True [2.0, 2.0, 2.0]", "small blocks: on", "plain calls: off"]),
        (
            {"TENSORX_SMALL_BLOCKS": "0", "TENSORX_PLAIN_CALLS": "1"},
            ["small blocks: off (TENSORX_SMALL_BLOCKS=0)", "plain calls: on"],
        ),
    ],
)
def test_the_doctor_tells_which_shortcuts_are_on(python, variables, lines):
    report = python(REPORT, **variables)
    assert set(lines) <= set(report.splitlines()) and "[2.0, 2.0, 2.0]" in report
