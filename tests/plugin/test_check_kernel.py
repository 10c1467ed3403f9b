"""`check_kernel` under pytest: rules apply to it, and the results file has its worst error."""

import pytest

TESTS = """
    import numpy as np
    from pytest_devmatrix import check_kernel

    X = np.linspace(1, 2, 50, dtype=np.float32)

    def test_right():
        check_kernel(lambda x: x * x * x, lambda x: x**3, (X,))

    def test_off():
        check_kernel(lambda x: x**3 * np.float32(1 + 1e-5), lambda x: x**3, (X,))

    def test_zero():
        check_kernel(np.zeros_like, lambda x: x * 0, (X,))
"""


@pytest.mark.parametrize(
    ("rule", "outcome"),
    [("tolerance_factor: 1.01", "failed"), ("tolerance_factor: 50", "passed")],
)
def test_a_rule_scales_the_bound_of_an_unmarked_test(suite, rule, outcome):
    suite.matrix(f"when: {{test: '*test_off'}}, {rule}")
    suite.tests(TESTS)
    cells = {key.rpartition("::")[2]: cell for key, cell in suite.run().cells.items()}
    assert {name: cell["outcome"] for name, cell in cells.items()} == {
        "test_right": "passed",
        "test_off": outcome,
        "test_zero": "passed",
    }
    assert 0 < cells["test_right"]["bound_used"] < 1
    assert (cells["test_off"]["bound_used"] > 1) == (outcome == "failed")
