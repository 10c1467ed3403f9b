import itertools
import json
import random
from dataclasses import replace
from datetime import date

import numpy as np
import pytest
from support.matrices import CUDA, ROCM, cell, device, ids, matrix_of, random_cell, random_condition

from pytest_devmatrix.core.status import Status
from pytest_devmatrix.matrix import Clause, loads
from pytest_devmatrix.matrix.verdicts.index import Index

STRONGEST_FIRST = ["crashes", "unsupported", "skip", "flaky", "broken"]


@pytest.mark.parametrize(("one", "other"), list(itertools.permutations(STRONGEST_FIRST, 2)))
def test_the_strongest_status_wins_in_either_order(one, other):
    matrix = matrix_of(*(f"when: {{platform: cpu}}, status: {s.upper()}" for s in (one, other)))
    verdict = matrix.verdict(cell())
    assert verdict.status == min(one, other, key=STRONGEST_FIRST.index)
    assert ids(verdict) == ["r0", "r1"]


def test_the_largest_factor_wins():
    matrix = matrix_of(*(f"when: {{op: lu}}, tolerance_factor: {f}" for f in (2, "1e1", 4.5)))
    assert matrix.verdict(cell(op="lu")).factor == 10
    assert matrix.verdict(cell(op="lu")).status is Status.SUPPORTED
    assert matrix.verdict(cell(op="conv")).factor == 1


def test_unless_makes_an_exception_only_where_it_holds():
    matrix = matrix_of("when: {platform: gpu}, unless: [{arch: gfx94*}, {op: lu}], status: skip")
    assert ids(matrix.verdict(cell(on=CUDA))) == ["r0"]
    assert not matrix.verdict(cell(on=ROCM)).rules
    assert not matrix.verdict(cell(on=CUDA, op="lu")).rules


def test_the_reason_names_each_deciding_rule_and_its_line():
    matrix = matrix_of(
        "when: {op: lu}, status: unsupported, reason: no LU", "when: {op: lu}, status: broken"
    )
    assert matrix.verdict(cell(op="lu")).reason == "r0: no LU (devmatrix.yaml:3)"


def test_what_a_device_lacks_is_unsupported_without_a_rule():
    matrix, small = matrix_of(), device("strict-cpu", dtypes=["float32"])
    for axis, value in [("dtype", "float16"), ("mode", "jit"), ("precision", "tf32")]:
        verdict = matrix.verdict(cell(on=small, **{axis: value}))
        assert verdict.status is Status.UNSUPPORTED
        assert verdict.reason == f"strict-cpu has no {axis} {value}"
    assert matrix.verdict(cell(on=small, dtype="float16", marked=False)).lacks is None
    assert matrix.verdict(cell(on=small, mode="training")).lacks is None


def test_needed_by_may_build_on_needs_and_on_device_facts():
    head = """
    capabilities:
      last: {needed_by: {needs: middle, platform: gpu}}
      middle: {needed_by: [{op: lu}, {needs: last}]}
    """
    matrix = matrix_of("when: {needs: last}, status: skip", head=head)
    assert matrix.verdict(cell(on=ROCM, op="lu")).needs == {"middle", "last"}
    assert ids(matrix.verdict(cell(on=ROCM, op="lu"))) == ["r0"]
    assert matrix.verdict(cell(op="lu")).needs == {"middle"}
    assert matrix.verdict(cell(on=ROCM)).needs == set()


def test_only_rules_that_match_because_of_the_question_answer_it():
    matrix = matrix_of(
        "id: always, when: {op: max_pool}, status: flaky",
        "id: deep, when: {needs: pool_5d}, status: unsupported",
        "id: half, when: {dtype: half}, status: broken",
    )
    subject = cell(op="max_pool", ndim=4)
    assert ids(matrix.ask(subject, "pool_5d", {})) == ["deep"]
    assert ids(matrix.ask(subject, None, {"ndim": 5, "dtype": "f2"})) == ["deep", "half"]
    assert matrix.ask(subject, "jit", {}).status is Status.SUPPORTED


def test_a_question_is_refused_only_for_what_it_asks_that_the_device_lacks():
    matrix = matrix_of()
    assert matrix.ask(cell(marked=False), None, {"mode": "jit"}).status is Status.UNSUPPORTED
    assert matrix.ask(cell(mode="jit"), None, {"ndim": 5}).status is Status.SUPPORTED


class KernelError(np.linalg.LinAlgError):
    pass


@pytest.mark.parametrize(
    ("narrowing", "excused"),
    [
        ("expires: 2999-01-01", True),
        ("raises: KernelError", True),
        ("raises: [TypeError, ValueError]", True),
        ("raises: numpy.linalg.LinAlgError", True),
        ("raises: builtins.ValueError", True),
        ("raises: torch.linalg.LinAlgError", False),
        ("raises: AssertionError", False),
        ("match: 'pivot \\d+'", True),
        ("match: in a note", True),
        ("match: ^pivot", False),
        ("raises: ValueError, match: overflow", False),
    ],
)
def test_raises_and_match_narrow_the_expected_failure(narrowing, excused):
    error = KernelError("zero pivot 12")
    error.add_note("said in a note")
    verdict = matrix_of(f"when: {{op: lu}}, status: broken, {narrowing}").verdict(cell(op="lu"))
    assert (verdict.excuse(error) is not None) == excused


def test_any_broken_or_flaky_rule_may_excuse_but_no_other():
    verdict = matrix_of(
        "when: {op: lu}, status: flaky, raises: TypeError",
        "when: {op: lu}, status: broken, raises: KeyError",
        "when: {op: lu}, tolerance_factor: 2",
    ).verdict(cell(op="lu"))
    assert [verdict.excuse(error).id for error in (TypeError(), KeyError())] == ["r0", "r1"]
    assert verdict.excuse(ValueError()) is None


def test_an_expired_rule_still_applies_and_warns():
    matrix = matrix_of("when: {op: lu}, status: skip, expires: 2027-06-30")
    assert matrix.warnings(date(2027, 6, 30)) == []
    [warning] = matrix.warnings(date(2027, 7, 1))
    assert warning.startswith("devmatrix.yaml:3: rule 'r0' expired on 2027-06-30")
    assert matrix.verdict(cell(op="lu")).status is Status.SKIP


def test_without_lifts_rules_and_leaves_the_original_alone():
    matrix = matrix_of("when: {op: lu}, status: skip", "when: {op: lu}, status: broken")
    assert matrix.verdict(cell(op="lu")).status is Status.SKIP
    assert matrix.without(["r0"]).verdict(cell(op="lu")).status is Status.BROKEN
    assert matrix.verdict(cell(op="lu")).status is Status.SKIP


def test_a_rule_tells_devices_apart_only_for_the_cells_that_it_matches():
    matrix = matrix_of(
        "when: {platform: gpu}, status: flaky", "when: {platform: rocm, marker: big}, status: skip"
    )
    assert matrix.tells_apart(cell(), [CUDA, ROCM]) is None
    assert matrix.tells_apart(cell(markers=["big"]), [CUDA, ROCM]).id == "r1"


def naive(matrix, subject):
    while more := {
        name
        for name, capability in matrix.capabilities().items()
        if name not in subject.needs and capability.needed_by.holds(subject)
    }:
        subject = replace(subject, needs=subject.needs | more)
    return subject.needs, sorted(r.id for r in matrix.project_rules if r.matches(subject))


@pytest.mark.parametrize("seed", range(6))
def test_the_index_agrees_with_trying_every_rule_in_any_order(seed):
    rng = random.Random(seed)
    rules = [
        {
            "id": f"r{number}",
            "when": random_condition(rng),
            "unless": random_condition(rng) if rng.random() < 0.3 else None,
            "status": rng.choice(STRONGEST_FIRST),
            "tolerance_factor": rng.randint(1, 99),
            "reason": "why",
        }
        for number in range(rng.choice([5, 60]))
    ]
    head = {"devmatrix": 1, "capabilities": {"own": {"needed_by": random_condition(rng)}}}
    matrix = loads(json.dumps({**head, "rules": rules}))
    shuffled = loads(json.dumps({**head, "rules": rng.sample(rules, len(rules))}))
    answers = set()
    for subject in (random_cell(rng) for _ in range(400)):
        verdict, other = matrix.verdict(subject), shuffled.verdict(subject)
        assert (verdict.needs, ids(verdict)) == naive(matrix, subject)
        assert (ids(other), other.status, other.factor) == (
            ids(verdict),
            verdict.status,
            verdict.factor,
        )
        answers.add(verdict.rules)
    assert len(answers) > 5


def test_a_kind_of_clause_that_the_index_does_not_know_is_an_error():
    class Weekday(Clause):
        value_in = accepts = None

    [rule] = matrix_of("when: {op: lu}, status: skip").project_rules
    alternative = replace(rule.when.alternatives[0], clauses=(Weekday("day", None, rule.node),))
    rule = replace(rule, when=replace(rule.when, alternatives=(alternative,)))
    with pytest.raises(TypeError, match="Weekday"):
        Index([rule], ())
