"""What failures have in common. A condition on the catalogue's cases stands in for a kernel."""

import random
import re
from dataclasses import replace

import numpy as np
import pytest

from pytest_devmatrix.cases.selection import select
from pytest_devmatrix.core.records import CellRecord, Failure, FailureKind, ShrinkRecord
from pytest_devmatrix.core.status import Outcome
from pytest_devmatrix.diagnosis import like_failures
from pytest_devmatrix.ops import builtin_op

MATMUL = builtin_op("matmul")
CASES = select(MATMUL, "float32", "forward")
WRONG = Failure(FailureKind.ASSERTION, "result: 3 of 15 elements are off", "AssertionError")


def cell(spec, is_wrong, dtype="float32"):
    return CellRecord(
        f"t.py::test[{dtype}-{spec.id}]",
        "numpy-cpu",
        Outcome.FAILED if is_wrong else Outcome.PASSED,
        axes={"op": "matmul", "dtype": dtype, "ndim": spec.ndim},
        needs=(*sorted(spec.needs), *["half_matmul"] * (dtype == "float16")),
        params={"case": spec.id},
        sizes=spec.sizes,
        values=spec.values or "normal",
        options=spec.options_for_rules,
        failure=WRONG if is_wrong else None,
    )


def said(cells):
    return [group.condition for group in like_failures(cells)]


def advice(need):
    return f'; if the kernel is not meant to take those, add `without=["{need}"]`'


@pytest.mark.parametrize(
    ("is_wrong", "conditions"),
    [
        (lambda s: s.m > 16, ["fails where m > 16"]),
        (lambda s: s.n > 128, ["fails where n > 128"]),
        (lambda s: s.m > 64 and s.k > 64, ["fails where k > 64 and m > 64"]),
        (lambda s: s.view == "lazy", ["only cases with `lazy_view` fail" + advice("lazy_view")]),
        (
            lambda s: s.m > 16 or "lazy_view" in s.needs,
            ["fails where m > 16", "fails in cases with `lazy_view`" + advice("lazy_view")],
        ),
        (lambda s: True, [""]),
    ],
)
def test_the_condition_of_a_planted_bug_is_found(is_wrong, conditions):
    assert said(cell(spec, is_wrong(spec)) for spec in CASES) == conditions


def test_a_dropped_tail_is_told_from_a_threshold():
    specs = [MATMUL.plainest.replace(k=k) for k in (1, 16, 31, 32, 48, 64, 100, 128, 200)]
    assert said(cell(s, s.k % 32) for s in specs) == ["fails where k is no multiple of 32"]


def test_a_wrong_mask_is_told_from_a_dropped_tail():
    specs = [MATMUL.plainest.replace(k=k) for k in (1, 4, 8, 13, 32, 48, 64, 96, 100)]
    cells = [cell(s, s.k in (13, 48, 96, 100)) for s in specs]
    assert said(cells) == ["fails where k is no power of 2"]


@pytest.mark.parametrize(
    ("passing", "failing", "condition", "rival"),
    [
        ((1, 8, 16), (17, 40, 100), "m > 16", "m is no power of 2"),
        ((32, 64, 96), (100, 130), "m > 96", "m is no multiple of 32"),
        ((32, 128), (13, 100), "m is no multiple of 32", "m is no power of 2"),
    ],
)
def test_two_conditions_that_the_cells_cannot_tell_apart_are_both_said(
    passing, failing, condition, rival
):
    cells = [cell(MATMUL.plainest.replace(m=m), m in failing) for m in (*passing, *failing)]
    assert said(cells) == [f"fails where {condition}; those are also the cases where {rival}"]


def test_the_smallest_of_the_calls_that_shrinking_found_heads_the_group():
    def shrunk(m, to):
        each, smallest = (cell(MATMUL.plainest.replace(m=n), True) for n in (m, to))
        return replace(each, shrunk=(ShrinkRecord(each.id, smallest),))

    [group] = like_failures([shrunk(40, to=33), shrunk(90, to=17), shrunk(50, to=20)])
    assert group.shrunk.smallest.sizes["m"] == 17


@pytest.mark.parametrize(("hinted", "shown"), [(1, 1), (3, 2)])
def test_a_hint_of_16_bits_earns_an_example_only_if_it_is_common(hinted, shown):
    coarse = replace(WRONG, message=f"{WRONG.message}\nhint: the result is as accurate as bfloat16")
    cells = [cell(MATMUL.plainest.replace(m=m), True) for m in range(1, 6)]
    cells[-hinted:] = (replace(each, failure=coarse) for each in cells[-hinted:])
    assert [len(group.examples) for group in like_failures(cells)] == [shown]


def test_a_dtype_is_named_and_not_the_need_that_follows_from_it():
    cells = [cell(s, d == "float16", d) for s in CASES for d in ("float16", "float32")]
    assert said(cells) == ["fails where dtype is float16"]


def test_a_trait_of_all_failures_is_said_to_be_no_more_than_that():
    strided = [spec.id for spec in CASES if "strided_view" in spec.needs]
    lucky = random.Random(0).sample(strided, 3)
    cells = [cell(spec, spec.id in strided and spec.id not in lucky) for spec in CASES]
    start = "only cases with `strided_view` fail, though some of those pass"
    assert said(cells) == [start + advice("strided_view")]


def test_what_shrinking_found_moves_the_threshold_to_where_it_is():
    cells = [cell(spec, spec.m > 12) for spec in CASES]
    assert said(cells) == ["fails where m > 16"]
    at = next(at for at, each in enumerate(cells) if each.failure)
    smallest, passing = (cell(MATMUL.plainest.replace(m=m), m > 12) for m in (13, 12))
    found = ShrinkRecord(cells[at].id, smallest, ("m=12",), (passing,))
    cells[at] = replace(cells[at], shrunk=(found,))
    [group] = like_failures(cells)
    assert (group.condition, group.shrunk) == ("fails where m > 12", found)


def test_the_parameters_of_a_test_without_cases_are_its_sizes():
    def of(shape, kind):
        is_wrong = shape[0] > 16 and kind == "fused"
        outcome, params = Outcome("failed" if is_wrong else "passed"), {"x": shape, "kind": kind}
        return CellRecord(f"t.py::test[{params}]", "numpy-cpu", outcome, params=params)

    shapes = [[m, n] for m in (4, 16, 17, 64) for n in (8, 24)]
    cells = [of(shape, kind) for shape in shapes for kind in ("plain", "fused")]
    assert said(cells) == ["fails where kind is 'fused' and x[0] > 16"]


def test_other_errors_are_not_folded_in_and_a_new_note_is_shown():
    cells = [cell(spec, spec.m > 16) for spec in CASES]
    first, second, third, *_ = (at for at, each in enumerate(cells) if each.failure)
    cells[first] = replace(cells[first], failure=Failure(message="no kernel", type="KeyError"))
    cells[second] = replace(cells[second], failure=replace(WRONG, notes=("Is state kept?",)))
    counted = replace(WRONG, message="result: 1,024 of 4096 elements are off")
    cells[third] = replace(cells[third], failure=counted)
    most, other = like_failures(cells)
    assert other.cells == (cells[first],) and cells[third] in most.cells
    assert cells[second] in most.examples and len(most.examples) <= 2


@pytest.mark.parametrize(
    ("one", "other", "count"),
    [
        ("result[0]: 2 of 2 elements are off", "result[1]: 2 of 2 elements are off", 2),
        ("d_w1: 2 of 2 elements are off", "d_w2: 2 of 2 elements are off", 2),
        ("d_x: 2 of 2 elements are off", f"d_x: 1 of 2 elements are off\n{WRONG.message}", 2),
        ("It does not compile:\nno such intrinsic", "It does not compile:\nout of registers", 2),
        ("Bad rows:\n[0.5, 1.5]", "Bad rows:\n[2.5, -1e-3, 4.0]", 1),
        ("assert False\n + where False = array([])", "assert False\n + where False = eye()", 1),
        ("no bias\nassert False\n + where x", "no mask\nassert False\n + where x", 2),
    ],
)
def test_a_failure_is_folded_only_into_one_that_says_the_same(one, other, count):
    failures = (replace(WRONG, message=text) for text in (one, other))
    cells = [
        replace(cell(CASES[0], True), id=f"t.py::test[{n}]", failure=failure)
        for n, failure in enumerate(failures)
    ]
    assert sum(len(group.examples) for group in like_failures(cells)) == count


def test_numpys_own_comparisons_are_folded_whatever_arrays_they_print():
    def failed(n, dtype):
        with pytest.raises(AssertionError) as caught:
            np.testing.assert_allclose(np.arange(1, n + 1, dtype=dtype), 0.5)
        failure = replace(WRONG, message=str(caught.value))
        return replace(cell(MATMUL.plainest.replace(m=n), True, dtype), failure=failure)

    cells = [failed(n, dtype) for n in (1, 3, 2000) for dtype in ("float32", "float64")]
    assert [len(group.examples) for group in like_failures(cells)] == [1]


def test_random_failures_seldom_get_a_condition_and_the_order_of_cells_changes_nothing():
    rng, stated = random.Random(0), 0
    for _ in range(40):
        wrong = rng.sample([spec.id for spec in CASES], rng.choice([2, 3, 6, 15, 30]))
        cells = [cell(spec, spec.id in wrong) for spec in CASES]
        groups = like_failures(cells)
        assert groups == like_failures(rng.sample(cells, len(cells)))
        assert sum(len(group.cells) for group in groups) == len(wrong)
        stated += any(group.condition for group in groups)
    assert stated <= 4


def test_a_condition_on_sizes_holds_for_its_failures_and_for_no_case_that_passed():
    rng, checked = random.Random(1), 0
    for _ in range(40):
        (one, other), low, high = rng.sample("mkn", 2), rng.randrange(40), rng.randrange(2, 200)
        cells = [cell(s, s.sizes[one] > low and s.sizes[other] <= high) for s in CASES]
        for group in like_failures(cells):
            if re.fullmatch(r"fails where( and|[ mkn<=>\d])+", group.condition):
                code = group.condition.removeprefix("fails where ").replace(" = ", " == ")
                holds = [each for each in cells if eval(code, dict(each.sizes))]
                assert all(each.failure for each in holds), group.condition
                assert all(each in holds for each in group.cells), group.condition
                checked += 1
    assert checked > 20
