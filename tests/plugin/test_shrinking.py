"""The smallest failing call, in a cell's failure."""

import pytest

TESTS = """
    import numpy as np

    def kernel(a, b):
        {first}
        return a[..., :128] @ b[..., :128, :]

    @pytest.mark.devmatrix(op="matmul", dtype="float32", only=[], {marker})
    def test_it(case):
        case.check(kernel)
"""
SMALLEST = "smallest failing call: "


def run(suite, *rules, first="pass", marker="", flags=("-k", "2x3000x3")):
    suite.tests(TESTS.format(first=first, marker=marker))
    suite.matrix(*rules)
    return suite.run("--tb=short", "-rN", *flags)


def lines(ran):
    found = (line.removeprefix("E").strip() for line in ran.result.outlines)
    return [line for line in found if line.startswith((SMALLEST, "it passes with"))]


def test_the_failure_names_the_smallest_call_and_what_matters(suite):
    assert lines(run(suite)) == [
        "smallest failing call: matmul(a=float32[1, 129], b=float32[129, 1])",
        "it passes with: k=128",
    ]


def test_it_can_be_turned_off_and_changes_no_record(suite):
    first = "require('batched') if a.shape[-1] < 200 else None"
    shrunk = run(suite, first=first)
    plain = run(suite, first=first, flags=("-k", "2x3000x3", "--dm-no-shrink"))
    assert lines(shrunk) and not lines(plain)
    (one,), (other,) = shrunk.cells.values(), plain.cells.values()
    assert {**one, "seconds": 0, "rerun": ""} == {**other, "seconds": 0, "rerun": ""}


def test_it_keeps_to_the_tests_sizes(suite):
    marker = 'sizes={"k": range(16, 4097, 16), "n": [8]}'
    first = "assert a.shape[-1] % 16 == 0 and b.shape[-1] == 8, os._exit(9)"
    ran = run(suite, first=first, marker=marker, flags=("-x",))
    assert lines(ran) == [
        f"{SMALLEST}matmul(a=float32[1, 144], b=float32[144, 8])",
        "it passes with: k=128",
    ]


@pytest.mark.parametrize("status", ["unsupported", "broken"])
def test_it_makes_no_call_that_a_rule_warns_of(suite, status):
    first = "a.shape[0] > 1 or open('forbidden', 'w').close()"
    ran = run(suite, f"status: {status}, when: {{sizes: {{m: 1}}}}", first=first)
    assert lines(ran)[0] == f"{SMALLEST}matmul(a=float32[2, 129], b=float32[129, 1])"
    assert not (suite.path / "forbidden").exists()


@pytest.mark.parametrize(
    "trouble", ["raise ValueError", "assert False", "pytest.skip()", "pytest.fail()", "return a[0]"]
)
def test_a_smaller_call_that_goes_wrong_in_another_way_is_left_alone(suite, trouble):
    ran = run(suite, first=f"if a.shape[-1] < 500: {trouble}")
    assert set(ran.outcomes.values()) == {"failed"}
    assert lines(ran) == [f"{SMALLEST}matmul(a=float32[1, 500], b=float32[500, 1])"]


def test_a_rule_cannot_match_what_shrinking_adds(suite):
    ran = run(suite, "status: flaky, match: 'k=128', when: {op: matmul}")
    assert set(ran.outcomes.values()) == {"failed"} and len(lines(ran)) == 2


def test_an_excused_failure_and_the_kernels_own_error_are_not_shrunk(suite):
    first = "open('calls', 'a').write('.')"
    run(suite, "status: broken, when: {op: matmul}", first=first)
    run(suite, first=f"{first}; raise ValueError")
    assert (suite.path / "calls").read_text() == ".."


def test_only_a_few_like_failures_are_shrunk_and_one_is_shown(suite):
    ran = run(suite, first="b = b + 1", flags=())
    assert list(ran.outcomes.values()).count("failed") > 3
    assert 1 <= len(ran.of_kind("shrunk")) <= 4
    assert lines(ran) == [f"{SMALLEST}matmul(a=float32[1, 1], b=float32[1, 1])"]


def test_the_case_is_the_smaller_one_while_that_is_tried(suite):
    suite.tests("""
        @pytest.mark.devmatrix(op="matmul", dtype="float32", only=[])
        def test_it(case):
            def kernel(a, b):
                out = case.empty((case.sizes["m"], case.sizes["n"]))
                out[:] = a[:, :128] @ b[:128]
                return out
            try:
                case.check(kernel)
            finally:
                print("afterwards", case.id, case.sizes["k"])
    """)
    suite.matrix()
    ran = suite.run("--tb=short", "-rN", "-k", "2x3000x3")
    assert lines(ran)[1] == "it passes with: k=128"
    assert "afterwards 2x3000x3-positive 3000" in ran.text


def assert_the_failure_survived(ran, cell, *words):
    assert (cell["outcome"], cell["failure"]["kind"]) == ("failed", "assertion")
    for text in (cell["failure"]["message"], ran.text):
        assert "6 of 6 elements are off" in text
    assert all(word in ran.text for word in words), ran.text


ABORT = "os.abort()"
# PyDLL keeps the GIL, and a blocked signal cannot interrupt the sleep.
HANG = "(signal.pthread_sigmask(0, [14]), ctypes.PyDLL(None).sleep(600))"
TIMEOUT = ("-p", "timeout", "--timeout=200", "--timeout-method=thread")


@pytest.mark.parametrize(
    ("trouble", "flags"),
    [(ABORT, ()), (ABORT, ("-p", "xdist", "-n", "1", *TIMEOUT)), (HANG, TIMEOUT)],
    ids=["abort", "abort-xdist", "hang"],
)
def test_a_fatal_smaller_call_costs_no_test_and_not_the_status(suite, trouble, flags):
    fatal = TESTS.format(first=f"a.shape[0] > 1 or {trouble}", marker="")
    plain = TESTS.format(first="pass", marker="")
    suite.tests(f"\n    import ctypes, signal{fatal}\n    def test_later(): pass")
    suite.tests(plain.replace("test_it", "test_next"), "test_next.py")
    suite.matrix()
    ran = suite.run("--tb=short", "-k", "2x3000x3 or test_later", *flags, process=True)
    failed, later, _ = ran.cells.values()
    assert ran.status == 1 and later["outcome"] == "passed"
    assert ran.of_kind("end")[0]["exit_status"] == 1
    fate = "killed its process" + (" with SIGABRT" if trouble == ABORT else ", or hung")
    assert_the_failure_survived(ran, failed, f"m1-k3000-n1-positive {fate}")
    assert ran.of_kind("shrunk")[0]["notes"][0].endswith(fate) and ran.lines[-1]["kind"] == "end"
    assert "it passes with: k=128" in lines(ran)


def test_a_smaller_call_that_breaks_the_device_costs_no_later_cell(suite):
    suite.npus()
    suite.tests("""
        import conftest, numpy

        conftest.Npu.namespace = lambda self, device: numpy

        def kernel(a, b):
            conftest.Npu.dead = a.shape[0] == 1
            return a[..., :128] @ b[..., :128, :]

        @pytest.mark.devmatrix(op="matmul", dtype="float32", only=[])
        def test_it(case):
            case.check(kernel)

        @pytest.mark.devmatrix
        def test_later(device): pass
    """)
    suite.matrix(devices="[alpha]")
    ran = suite.run("-k", "2x3000x3 or later")
    cell, later = ran.cells.values()
    assert later["outcome"] == "passed"
    assert_the_failure_survived(ran, cell, "m1-k3000-n1-positive: alpha-npu no longer works")


def test_the_other_process_takes_the_projects_options_and_spoils_no_file(suite):
    suite.conftest("""
        def pytest_addoption(parser): parser.addoption("--flavour")
    """)
    flags = ("-k", "2x3000x3 or later", "--flavour=x", "--junitxml=junit.xml", "--basetemp=tmp")
    later = "\n    def test_later(tmp_path): (tmp_path / 'kept').touch()"
    suite.tests(TESTS.format(first="pass", marker="") + later)
    suite.matrix()
    ran = suite.run("--tb=short", *flags)
    assert len(lines(ran)) == 2 and len(ran.cells) == 2
    assert "test_later" in (suite.path / "junit.xml").read_text()
    assert list(suite.path.glob("tmp/*/kept"))


def test_a_failure_that_needs_an_earlier_test_is_said_to_be_left_alone(suite):
    first = "if not os.path.exists('ran'): open('ran', 'w').close()\n        else: return a @ b"
    assert "not shrunk: the check did not fail again" in run(suite, first=first).text


def test_it_needs_neither_a_flag_nor_a_matrix(suite):
    suite.tests(TESTS.format(first="pass", marker=""))
    result = suite.pytester.runpytest_inprocess("-p", "devmatrix", "-k", "2x3000x3")
    assert "it passes with: k=128" in result.stdout.str()
