"""What is learnt from some of a suite's files skips no test in the others."""

from support.auditing import Scratch

TESTS = """
    @pytest.mark.parametrize("dtype", ["float16", "float32"])
    def test_NAME(dtype):
        if dtype == "float16" and FAILS:
            raise NotImplementedError("no 16-bit kernel")
"""


def test_a_rule_on_a_dtype_stays_within_the_paths_that_were_run(tmp_path):
    scratch = Scratch(tmp_path)
    for folder, name, fails in (("fft", "a", True), ("fft", "b", True), ("sort", "c", False)):
        source = TESTS.replace("NAME", name).replace("FAILS", str(fails))
        scratch.tests(source, f"tests/{folder}/test_{name}.py")
    scratch.pytest("--dm-device=toy", "tests/fft")
    assert "test:" not in scratch.devmatrix("learn", "--whole", "results.jsonl").stdout
    scratch.write("devmatrix.yaml", scratch.devmatrix("learn", "results.jsonl").stdout)
    status, cells = scratch.pytest("--dm-device=toy")
    skipped = {name for name, cell in cells.items() if cell["outcome"] == "skipped"}
    assert (status, skipped) == (0, {"test_a[float16]", "test_b[float16]"})
