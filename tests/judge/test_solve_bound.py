"""Substitution passes the bound of a triangular solve, and a product with the inverse does not."""

import numpy as np
import pytest
import scipy.linalg

import reference_ops
from pytest_devmatrix import cli
from pytest_devmatrix.judge.expectation import Expectation
from pytest_devmatrix.judge.problem import Problem
from pytest_devmatrix.ops.linalg.bound import judge_solve_triangular


def times_the_bound(solve, a, b):
    wide = {"a": a.astype(float), "b": b.astype(float)}
    arguments = {**wide, "lower": False, "adjoint": False, "unit_diagonal": False}
    function = reference_ops.solve_triangular
    call = ("solve_triangular", "own", "forward", "float32", "float32", function, arguments)
    problem = Problem(*call, function(**arguments))
    expectation = Expectation(problem, judge_solve_triangular, ("result",), ("float32",))
    return expectation.worst([solve(a, b)])


def by_reciprocals(a, b):
    x = b.copy()
    for row in reversed(range(len(a))):
        x[row] = (x[row] - a[row, row + 1 :] @ x[row + 1 :]) * (1 / a[row, row])
    return x


@pytest.mark.parametrize("solve", [scipy.linalg.solve_triangular, by_reciprocals])
def test_substitution_passes_where_all_the_terms_of_an_equation_are_zero(solve):
    random = np.random.default_rng(0)
    for _ in range(30):
        sparse = random.normal(size=(8, 8)) * (random.random((8, 8)) < 0.5)
        a = (np.triu(sparse, 1) + np.diag(1 + random.random(8))).astype("float32")
        assert times_the_bound(solve, a, a) < 1


def test_a_product_with_the_inverse_misses_the_bound():
    a = np.array([[1, 1e4, 0], [0, 3, 1e4], [0, 0, 7]], "float32")
    b = np.array([1.1, 1e4, 7], "float32")
    assert times_the_bound(scipy.linalg.solve_triangular, a, b) < 1
    assert times_the_bound(lambda a, b: np.linalg.inv(a) @ b, a, b) > 100


def test_mlx_is_known_to_multiply_by_the_inverse(pytester, capsys):
    pytest.importorskip("mlx.core")
    cell = "solve_triangular-native-forward-float32-n8-columns8-aliased_view"
    only = ["-k", cell, "--ignore-glob=/*/test_[!l]*.py"]
    assert cli.main(["conformance", "--dm-device=mlx-cpu", "--dm-seed=5", *only]) == 0
    assert "1 passed" in capsys.readouterr().out
