"""A quick part of benchmarks/own_ops.py: the derived bound on ops that are not built in."""

import pytest
from support import trying
from support.catalogue import small_cases_of
from support.held_out import HELD_OUT
from support.trying import Tally, try_mistakes, try_right_kernels


@pytest.mark.parametrize("name", HELD_OUT)
def test_pytorch_s_kernel_passes_and_each_planted_mistake_is_caught(name, monkeypatch):
    monkeypatch.setattr(trying, "cases_of", small_cases_of)
    held, tally = HELD_OUT[name](), Tally()
    try_right_kernels(held, held.dtypes[0], 1, {"torch": tally})
    assert tally.calls and not tally.alarms
    assert [
        what for what, is_caught, _ in try_mistakes(held, held.dtypes[0]) if not is_caught
    ] == []
