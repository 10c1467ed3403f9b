import re

import pytest
from support.inspecting import UNREADABLE, Project
from support.matrices import text_of


@pytest.fixture
def project(pytester, capsys):
    return Project(pytester, capsys)


def grid_of(output):
    rows = (re.split(r"  +", line) for line in output.partition("\n\n")[0].splitlines())
    return {name: squares for name, *squares in rows}


def test_profiles_are_columns_and_the_rules_follow(project):
    output = project.run("show", "--profile", "h100", "--profile", "t4", "--profile", "mi50-rocm2")
    grid = grid_of(output)
    assert grid["capability"] == ["h100", "t4", "mi50-rocm2"]
    assert grid["complex_blas"][2] == grid["pool_5d"][2] == "unsupported"
    assert "unsupported" not in grid["complex_blas"][:2]
    assert grid["tf32"] == ["yes", "unsupported", "unsupported"]
    assert "builtin:rocm-complex-blas: rocBLAS has no" in output.partition("through 'include'")[2]
    assert "cupy-cuda has no precision tf32" in output


def test_the_devices_present_are_judged_by_the_projects_rules(project):
    head = """
    devices: [numpy]
    axes: {op: [sort, scan, pack]}
    capabilities:
      named:
      by_axes: {needed_by: {op: sort, dtype: half}}
      one_value: {needed_by: {op: [scan, pack]}}
      one_test:
      excepted:
      loosened:
    """
    matrix = text_of(
        "when: {needs: named}, status: crashes, reason: '[bold]dies'",
        "when: {op: sort}, status: broken",
        "when: {op: scan}, status: skip",
        "when: {needs: one_test, test: t.py}, status: flaky",
        "when: {needs: excepted}, unless: {platform: cpu}, status: skip",
        "when: {needs: loosened}, tolerance_factor: 2",
        head=head,
    )
    project.write("devmatrix.yaml", matrix)
    output = project.run("show")
    expected = {
        "capability": "numpy-cpu",
        "named": "crashes",
        "by_axes": "broken",
        "one_value": "partly skip",
        "one_test": "partly flaky",
        "excepted": "yes",
        "loosened": "yes",
    }
    assert {name: " ".join(grid_of(output)[name]) for name in expected} == expected
    assert "  r0: [bold]dies (devmatrix.yaml:12)" in output.splitlines()


def test_an_unknown_profile_gets_the_nearest_name(project):
    assert "did you mean 'mi300'?" in project.run("show", "--profile", "mi30", exits=4)


@pytest.mark.parametrize("kind", UNREADABLE)
def test_an_unreadable_matrix_is_refused(project, kind):
    assert project.refuses_matrix(kind, "show")


def test_a_backends_rules_are_not_offered_for_inclusion(project):
    output = project.run("show", "--profile", "mi300-tensorflow")
    includable, _, of_backend = output.partition("only to the built-in suite:")
    assert "builtin:rocm-float64-rnn" in includable and "builtin:tensorflow" not in includable
    assert " (pytest_devmatrix/backends/tensorflow/rules.yaml:" in of_backend
