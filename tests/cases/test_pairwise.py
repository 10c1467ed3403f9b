from itertools import combinations, product

import pytest

from pytest_devmatrix.cases.generator.pairwise import pairwise

ATTRIBUTES = {"a": [1, 2, 3], "b": "wxyz", "c": [None, (1, 2)], "d": [0, 1, 2], "e": [False, True]}


def pairs(rows):
    return {pair for row in rows for pair in combinations(row.items(), 2)}


@pytest.mark.parametrize(
    "allowed", [lambda row: True, lambda row: row["a"] != 1 or (row["e"] and row["d"] == 2)]
)
def test_few_rows_hold_every_pair_that_is_allowed(allowed):
    every = (dict(zip(ATTRIBUTES, row, strict=True)) for row in product(*ATTRIBUTES.values()))
    rows = pairwise(ATTRIBUTES, allowed)
    assert all(map(allowed, rows))
    assert pairs(rows) == pairs(filter(allowed, every))
    assert len(rows) <= 18
