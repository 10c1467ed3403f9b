import json
import random

import pytest
from support.matrices import matrix_of, random_cell, random_condition

from pytest_devmatrix.matrix import loads
from pytest_devmatrix.matrix.analysis import useless_rules, wider_rules
from pytest_devmatrix.matrix.analysis.solver import Solver
from pytest_devmatrix.matrix.analysis.wider_rules import WiderRules


def why_never(keys, **options):
    matrix = matrix_of(f"{keys}, status: skip", **options)
    return useless_rules.why_never(matrix.project_rules[0], Solver(matrix))


@pytest.mark.parametrize(
    ("keys", "why"),
    [
        ("when: {rocm: '>=7,<6'}", 'no value fits rocm: ">=7,<6"'),
        ("when: {params: {n: '>5,<5'}}", "no value fits params"),
        ("when: {ndim: '>5,<2'}", "no value fits ndim"),
        ("when: {backend: numpy, platform: gpu}", "no device has backend: numpy and platform: gpu"),
        ("when: {platform: cuda, rocm: 6}", "no device has"),
        ("when: {cuda: 12, hip: 6}", "no device has"),
        ("when: {device: torch-cuda, arch: gfx9*}", "no device has"),
        ("when: {dtype: float16}, unless: {dtype: half}", "its 'unless' excludes all"),
        ("when: {rocm: 6.1}, unless: {platform: gpu}", "its 'unless' excludes all"),
        ("when: {platform: rocm}, unless: {platform: gpu}", "its 'unless' excludes all"),
        ("when: {op: logm}, unless: {needs: complex_blas}", "its 'unless' excludes all"),
        ("when: {hip: 6.2, rocm: 5}", "no device has hip: 6.2 and rocm: 5"),
        ("when: {platform: cuda, facts: {tpu: '>=5'}}", "no device has"),
        ("when: {facts: {cudnn: '>=9.10,<9.9'}}", "no value fits"),
        ("when: {op: [lu, conv]}, unless: [{op: lu}, {op: conv}]", "its 'unless' excludes all"),
        ("when: {hip: '>=6.2.41134', rocm: '==6.2.4'}", None),
        ("when: {platform: cpu, facts: {tpu: false}}", None),
        ("when: {params: {x: '<inf'}}", None),
        ("when: {params: {x: '>1e300'}}", None),
        (f"when: {{params: {{x: '>{2**63},<{2**63 + 2}'}}}}", None),
        ("when: {facts: {share: '>0.25,<0.5'}}", None),
        ("when: {facts: {driver: '>5'}}, unless: {facts: {driver: '*1'}}", None),
        ("when: {marker: a}, unless: {marker: b}", None),
        ("when: [{rocm: '>7,<6'}, {op: lu}]", None),
        ("when: {rocm: '>6,<6.0.1'}", None),
        ("when: {dtype: half}, unless: {dtype: float16}", None),
    ],
)
def test_a_rule_that_no_cell_can_match_is_found(keys, why):
    found = why_never(keys)
    assert found is None if why is None else found.startswith(why)


def test_a_rule_for_devices_that_the_project_has_left_behind_never_matches():
    head = "supported: [{platform: rocm, rocm: '>=6.2'}, {platform: cpu}]"
    for when in ("{rocm: '<6'}", "{platform: mps}"):
        assert "outside 'supported'" in why_never(f"when: {when}", head=head)
    for when in ("{rocm: '<7'}", "{op: lu}", "[{platform: mps}, {backend: numpy}]"):
        assert why_never(f"when: {when}", head=head) is None


def test_a_third_party_device_may_match_what_no_built_in_one_can():
    assert why_never("when: {platform: npu}", backends=["myrt"]) is None
    assert why_never("when: {backend: myrt, cuda: 12}", backends=["myrt"]) is None
    assert why_never("when: {backend: numpy, platform: npu}", backends=["myrt"])
    only_theirs = "supported: [{platform: npu}]"
    assert why_never("when: {op: lu}", head=only_theirs, backends=["myrt"]) is None


def test_an_extension_may_give_pytorch_a_platform_that_no_list_has():
    others = "unless: {platform: [cpu, cuda, rocm, mps, xpu, tpu]}"
    assert why_never(f"when: {{backend: torch}}, {others}") is None
    assert why_never(f"when: {{backend: jax}}, {others}")
    assert why_never("when: {backend: torch, rocm: 6}, unless: {platform: rocm}")


def test_a_long_unless_is_not_tried_in_every_combination():
    each = [{"op": op, "ndim": n} for op in ("lu", "conv") for n in range(100)]
    when = "when: {op: [lu, conv], ndim: '>=0'}"
    assert why_never(f"{when}, unless: {json.dumps(each)}") is None
    assert why_never(f"{when}, unless: {json.dumps([*each, {'ndim': '>=0'}])}")


def test_a_size_of_several_axes_may_meet_two_ranges_that_no_number_meets():
    wide = "{op: conv}, unless: {sizes: {length: '>5'}}"
    assert not covers(wide, "{op: conv, sizes: {length: '<3'}}")
    assert covers(wide.replace("sizes", "params"), "{op: conv, params: {length: '<3'}}")


def covers(wide, narrow):
    rules = (
        each if "status" in each or "factor" in each else f"{each}, status: skip"
        for each in (wide, narrow)
    )
    matrix = matrix_of(*(f"when: {each}" for each in rules))
    wide, narrow = matrix.project_rules
    found = WiderRules([wide, narrow], Solver(matrix)).covering(narrow)
    assert (found is wide) == useless_rules.covers(wide, narrow, Solver(matrix))
    return found is wide


@pytest.mark.parametrize(
    ("wide", "narrow"),
    [
        ("{op: lu}", "{op: lu, ndim: 2}"),
        ("{dtype: floating}", "{dtype: [half, f4]}"),
        ("{platform: gpu}", "{device: cupy-rocm}"),
        ("{platform: rocm}", "{rocm: 6, platform: rocm}"),
        ("{rocm: '<7'}", "{rocm: [5.7, '>=6,<6.4']}"),
        ("{arch: gfx9*}", "{arch: gfx94*}"),
        ("{platform: rocm}", "{arch: gfx942}"),
        ("{facts: {cudnn: '>=8'}}", "{facts: {cudnn: 9.1}}"),
        ("{ndim: '>3'}", "{ndim: [4, 5]}"),
        ("{needs: pool_5d}", "{op: max_pool, ndim: 5}"),
        ("{test: tests}", "{test: tests/a.py::test_*}"),
        ("{params: {n: '>=5'}}", "{params: {n: [5, '>7']}}"),
        ("[{op: lu}, {op: conv}, {marker: a}]", "[{op: lu}, {op: conv}]"),
        ("{op: lu}", "{op: lu}, unless: {ndim: 2}"),
        ("{op: lu}, unless: {ndim: 2}", "{op: lu, ndim: 3}"),
        ("{op: lu}, status: crashes", "{op: lu}, status: broken, tolerance_factor: 9"),
        ("{op: lu}, status: broken", "{op: lu}, status: broken, raises: KeyError"),
        ("{op: lu}, unless: {test: t/a.py}", "{op: lu}, unless: {test: t}"),
        ("{source: t.py}", "{source: t.py::test_a}"),
        ("{test: '*::test_a*'}", "{test: t.py::test_ab}"),
        ("{params: {shape: [[2, 3], [4]]}}", "{params: {shape: [[4]]}}"),
        ("{op: lu}, tolerance_factor: 4", "{op: lu}, tolerance_factor: 2"),
    ],
)
def test_a_wider_or_stronger_rule_covers_another_but_not_the_other_way(wide, narrow):
    assert covers(wide, narrow)
    assert not covers(narrow, wide)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("{op: lu}, status: broken", "{op: lu, ndim: 2}, status: crashes"),
        ("{op: lu}, status: broken", "{op: lu, ndim: 2}, tolerance_factor: 2"),
        ("{op: lu}, status: flaky, match: a", "{op: lu}, status: broken, match: b"),
        ("{op: lu}, unless: {ndim: 2}", "{op: lu, dtype: half}"),
        ("{test: t.py::test_conv}", "{test: t.py::test_convert}"),
        ("{params: {n: 1}}", "{params: {n: true}}"),
    ],
)
def test_rules_that_each_add_something_do_not_cover_each_other(one, other):
    assert not covers(one, other)
    assert not covers(other, one)


@pytest.mark.parametrize("seed", range(2))
def test_no_cell_contradicts_what_is_proved(seed):
    rng = random.Random(seed)
    rules = [
        {
            "id": f"r{number}",
            "when": random_condition(rng),
            "unless": random_condition(rng) if rng.random() < 0.3 else None,
            "status": "skip",
            "reason": "why",
        }
        for number in range(120)
    ]
    matrix = loads(json.dumps({"devmatrix": 1, "capabilities": {"own": None}, "rules": rules}))
    matched = {rule: set() for rule in matrix.project_rules}
    for number in range(1500):
        for rule in matrix.verdict(random_cell(rng)).rules:
            matched[rule].add(number)
    solver = Solver(matrix)
    assert not any(
        cells for rule, cells in matched.items() if useless_rules.why_never(rule, solver)
    )
    pairs = [
        (a, b)
        for a in matched
        for b in matched
        if a is not b and useless_rules.covers(a, b, solver)
    ]
    assert len(pairs) > 10
    assert [(a.when, b.when) for a, b in pairs if not matched[b] <= matched[a]] == []

    possible = [rule for rule in matched if not useless_rules.why_never(rule, solver)]
    index, covering = WiderRules(possible, solver), set(pairs)
    for narrow in possible:
        first = next((wide for wide in possible if (wide, narrow) in covering), None)
        assert index.covering(narrow) is first


@pytest.mark.parametrize(
    "keys",
    [
        "when: {test: t.py::test_N}, status: skip",
        "when: {test: '*[case-N-*'}, status: skip",
        "when: {params: {n: '>=N.1,<N.9'}}, status: skip",
        "when: {version: 2.N}, status: skip",
        "when: {version: '>=1.N,<2.N'}, status: skip",
        "when: {op: lu}, status: broken, match: error N",
        "when: {op: lu}, status: broken, raises: EN",
        "when: {source: t.py::test_N}, status: skip",
        "when: {op: lu}, unless: {test: t.py::test_N_x}, status: skip",
    ],
)
def test_a_rule_is_compared_with_few_others(keys, monkeypatch):
    matrix = matrix_of(*(keys.replace("N", str(number)) for number in range(200)))
    solver, compared = Solver(matrix), []
    monkeypatch.setattr(wider_rules, "covers", lambda wide, *_: compared.append(wide))
    index = WiderRules(matrix.project_rules, solver)
    assert not any(map(index.covering, matrix.project_rules))
    assert len(compared) < 3 * 200
