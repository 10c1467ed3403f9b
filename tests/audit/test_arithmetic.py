"""`learn` proposes arithmetic, and `audit` tells whether it is needed."""

from support.auditing import Scratch

from pytest_devmatrix.matrix import load

TESTS = """
    import numpy as np

    def product(a, b):
        if a.dtype == np.float32:
            return a @ b
        total = np.zeros((a.shape[0], b.shape[1]), a.dtype)
        for k in range(len(b)):
            total += a[:, k, None] * b[k]
        return total

    @pytest.mark.devmatrix(op="matmul", dtype=["bfloat16", "float16", "float32"], ndim=2, only=[])
    def test_coarse(case):
        case.check(product)

    @pytest.mark.devmatrix(op="matmul", dtype="bfloat16", ndim=2, only=[])
    def test_wrong(case):
        case.check(lambda a, b: np.full((a.shape[0], b.shape[1]), -999, a.dtype))
"""


def test_learn_declares_for_the_coarse_kernel_alone_and_the_run_turns_green(tmp_path):
    scratch = Scratch(tmp_path, conftest="")
    scratch.tests(TESTS)
    assert scratch.pytest("--dm-device=numpy")[0] == 1
    scratch.write("devmatrix.yaml", scratch.devmatrix("learn", "results.jsonl").stdout)
    rules = load([tmp_path / "devmatrix.yaml"], root=tmp_path).project_rules
    (declaring,) = (rule for rule in rules if rule.arithmetic)
    assert declaring.status is None and "half_sums" in declaring.arithmetic

    status, cells = scratch.pytest("--dm-device=numpy")
    assert status == 0
    for name, cell in cells.items():
        is_coarse = "test_coarse" in name and "float32" not in name
        assert (cell["rules"] == [declaring.id]) == is_coarse, scratch.text
        assert (cell["outcome"] == "xfailed") == ("test_wrong" in name)


def test_audit_judges_a_declaration_by_the_kernel_and_not_by_each_case(tmp_path):
    scratch = Scratch(tmp_path, conftest="")
    scratch.tests(
        TESTS.replace("case.check(product)", "case.check(product if '33' in case.id else right)")
        + """
    from reference_ops import matmul as right
    """
    )
    scratch.matrix(
        {
            "needed": "when: {dtype: float16}, arithmetic: half_sums",
            "needless": "when: {dtype: float32}, arithmetic: normwise",
        }
    )
    scratch.write("devmatrix.yaml", scratch.text.replace("[toy]", "[numpy]"))
    _, rules = scratch.audit("--", "-k", "test_coarse")
    assert rules["needed"]["verdict"] == "holds"
    assert set(rules["needed"]["cells"]) == {"wrong", "alongside"}
    assert rules["needless"]["verdict"] == "stale"
