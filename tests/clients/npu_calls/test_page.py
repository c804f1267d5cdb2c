"""The page of torch_npu's calls, and its table. None of this needs the wheel."""

from collections import Counter

import pytest

from clients.npu_calls import page


def test_the_page_is_current():
    is_current = page.PAGE.read_text(encoding="utf-8") == page.text()
    assert is_current, "docs/npu-calls.md is stale; run ./dev npu-calls"


def test_the_table_has_each_call_once_and_says_what_it_needs():
    table = page.calls.read()
    assert [name for name, count in Counter(each.call for each in table).items() if count > 1] == []
    assert [each.call for each in table if not each.forward] == []


def test_each_absent_call_has_a_reason():
    assert "| absent | Lacks" not in page.text()


@pytest.mark.parametrize(
    ("forward", "gradient", "limits", "status", "notes"),
    [
        ("A", "B", "", "working", ""),
        ("X|A+B", "", "", "working", ""),
        ("wheel", "", "", "working", "Runs inside the wheel"),
        ("A X", "", "", "partly", "Some forms lack `X`"),
        ("A", "X|Y", "", "partly", "The gradient lacks `X`"),
        ("A", "", "No mask", "partly", "No mask"),
        ("A+X Y", "B", "No mask", "absent", "Lacks `X`, `Y`"),
    ],
)
def test_a_status_follows_from_the_operators(forward, gradient, limits, status, notes):
    call, present = page.calls.Call("npu_call", forward, gradient, "", limits), {"A", "B"}
    assert (call.status(present), page.notes(call, present)) == (status, notes)
