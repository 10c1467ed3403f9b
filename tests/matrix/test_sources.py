"""The key ``source``, dotted parameters and the versions under ``facts``."""

from collections import defaultdict
from types import SimpleNamespace

import numpy as np
import pytest
from support.matrices import cell, device, holds, matrix_of, problems, text_of

from pytest_devmatrix.matrix.analysis import idle_rules

INHERITED = cell(
    "b.py::Sub::testDot3", sources=["a.py::Base::testDot", "b.py::Sub::testDot", "c.py::Mixin"]
)


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("a.py::Base::testDot", True),
        ("a.py::Base", True),
        ("b.py::Sub::testDot", True),
        ("c.py::Mixin", True),
        ("*::testDot", True),
        ("c.py::Mixin::testDot", False),
        ("a.py::Base::testDo", False),
        ("b.py::Sub::testDot3", False),
    ],
)
def test_source_names_a_test_as_it_is_written(pattern, expected):
    assert holds(f"{{source: '{pattern}'}}", INHERITED) == expected


def test_a_plain_functions_source_is_its_id_without_brackets():
    assert holds("{source: 't.py::f'}", cell("t.py::f[1]"))
    assert not holds("{source: '*1]'}", cell("t.py::f[1]"))


def test_a_source_with_brackets_is_a_mistake():
    [problem] = problems(text_of("when: {source: 't.py::f[1]'}, status: skip"))
    assert "a source has no brackets" in problem


def test_a_projects_own_axis_named_source_keeps_its_meaning():
    head = "axes: {source: [disk, net]}"
    assert holds("{source: net}", cell(source="net"), head)
    assert not holds("{source: net}", cell("net", source="disk"), head)


def test_a_source_that_matches_nothing_gets_a_warning():
    matrix = matrix_of("when: {source: 'b.py::Sub::testDto'}, status: skip")
    [warning] = idle_rules.unmatched_tests(matrix, [INHERITED.id], {"b.py"}, INHERITED.sources)
    assert "source 'b.py::Sub::testDto' matches nothing" in str(warning)
    assert "did you mean 'b.py::Sub::testDot'" in str(warning)


def test_a_parameter_that_a_sources_tests_lack_gets_a_warning():
    matrix = matrix_of("when: {source: 'a.py::Base::testDot', params: {n: 1}}, status: skip")
    [warning] = idle_rules.blind_rules(matrix, [INHERITED])
    assert "has the parameter 'n'" in str(warning)


class Touchy:
    @property
    def value(self):
        raise RuntimeError


@pytest.mark.parametrize(
    ("written", "params", "expected"),
    [
        ("cfg.transa: true", {"cfg": {"transa": True, "n": 1}}, True),
        ("cfg.transa: true", {"cfg": {"transa": False}}, False),
        ("cfg.transa: true", {"cfg": SimpleNamespace(transa=True)}, True),
        ("shape.len: '>=4'", {"shape": (1, 2, 3, 4)}, True),
        ("shape.len: '>=4'", {"shape": (1, 2, 3)}, False),
        ("shape.len: '>=0'", {"shape": 7}, False),
        ("shape.-1: 4", {"shape": (1, 4)}, True),
        ("shape.2: 4", {"shape": (1, 4)}, False),
        ("cfg.len: 9", {"cfg": {"len": 9}}, True),
        ("cfg.3: x", {"cfg": {3: "x"}}, True),
        ("x.dtype: half", {"x": np.ones(2, "float16")}, True),
        ("x.shape.0: 2", {"x": np.ones(2)}, True),
        ("a.b: 1", {"a.b": 1, "a": {"b": 2}}, True),
        ("a.b: 2", {"a.b": 1, "a": {"b": 2}}, False),
        ("a.b.len: 1", {"a.b": [0]}, True),
        ("a.value: null", {"a": Touchy()}, False),
    ],
)
def test_a_dotted_name_reaches_into_a_parameter(written, params, expected):
    assert holds(f"{{params: {{{written}}}}}", cell(params=params)) == expected


def test_looking_into_a_parameter_does_not_change_it():
    counts = defaultdict(int)
    assert not holds("{params: {counts.x: 0}}", cell(params={"counts": counts}))
    assert not counts


@pytest.mark.parametrize(
    ("written", "expected"),
    [("9.10", True), ("9", True), ("9.1", False), ("'>=9.2,<10'", True), ("'<9.9'", False)],
)
def test_a_library_fact_is_a_version(written, expected):
    on = device("torch-cuda", cudnn="9.10.2")
    assert holds(f"{{facts: {{cudnn: {written}}}}}", cell(on=on)) == expected


def test_a_profile_keeps_the_zero_of_a_library_version():
    matrix = matrix_of(head="profiles: {lab: {device: torch-cuda, facts: {cudnn: 9.10, tpu: 5}}}")
    facts = matrix.profiles["lab"].facts
    assert (facts["cudnn"], facts["tpu"]) == ("9.10", 5)
