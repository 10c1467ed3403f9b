"""What a rule may not excuse, and what becomes of a built-in rule that is out of date."""

import pytest

MARK = '@pytest.mark.devmatrix(op="matmul", dtype="float32", only=[], sizes=dict(m=2, k=3, n=4))'
BROKEN = "status: broken, when: {test: '*'}"


def run(suite, body, *rules, arguments="case", before="", more=""):
    suite.tests(
        f"import threading, numpy as np\nfrom concurrent.futures import ThreadPoolExecutor\n"
        f"{before}\n{MARK}\ndef test_it({arguments}):\n    {body}"
    )
    suite.matrix(*rules, more=more)
    return suite.run("--dm-no-shrink")


def ends(ran):
    return set(ran.outcomes.values())


class TestACellThatNeverChecks:
    @pytest.mark.parametrize("rules", [(), (BROKEN,), (BROKEN.replace("broken", "flaky"),)])
    @pytest.mark.parametrize("body", ["pass", "return\n    case.check(np.matmul)"])
    def test_fails_under_any_rule(self, suite, body, rules):
        ran = run(suite, body, *rules)
        assert ends(ran) == {"failed"} and "never called case.check" in ran.text
        assert not any(cell.get("stale") for cell in ran.cells.values())

    @pytest.mark.parametrize(
        "body",
        ["if supports('tf32'): case.check(np.matmul)", "with expect('tf32'): 1 / 0, case.check"],
    )
    def test_is_skipped_if_the_matrix_kept_it_from_checking(self, suite, body):
        ran = run(suite, body, "status: broken, when: {needs: tf32}")
        assert ends(ran) == {"skipped"}
        assert all("r1" in cell["reason"] for cell in ran.cells.values())

    @pytest.mark.parametrize(
        ("fixture", "end"),
        [
            ("case.check(np.matmul)", "passed"),
            ("yield; case.check(np.matmul)", "passed"),
            ("return case", "failed"),
            ("yield", "error"),
        ],
    )
    def test_a_fixture_may_check(self, suite, fixture, end):
        before = f"@pytest.fixture\ndef checked(case): {fixture}"
        assert ends(run(suite, "pass", arguments="checked", before=before)) == {end}

    def test_a_finalizer_may_check(self, suite):
        body = "request.addfinalizer(lambda: case.check(np.matmul))"
        assert ends(run(suite, body, arguments="case, request")) == {"passed"}

    @pytest.mark.parametrize(("kernel", "end"), [("a @ b", "passed"), ("a @ b + 1", "failed")])
    @pytest.mark.parametrize(
        "body",
        [
            "t = threading.Thread(target=case.check, args=[lambda a, b: {}]); t.start(); t.join()",
            "with ThreadPoolExecutor() as pool: pool.submit(case.check, lambda a, b: {})",
        ],
    )
    @pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
    def test_a_check_in_a_thread_counts_and_so_does_its_failure(self, suite, body, kernel, end):
        assert ends(run(suite, body.format(kernel))) == {end}

    @pytest.mark.skipif(pytest.version_tuple < (9,), reason="pytest has subtests since 9.0")
    @pytest.mark.parametrize(
        ("inner", "end"),
        [("case.check(np.matmul)", "passed"), ("pass", "failed"), ("pytest.skip()", "skipped")],
    )
    def test_a_subtest_may_check(self, suite, inner, end):
        body = f"with subtests.test(): {inner}"
        assert ends(run(suite, body, arguments="case, subtests")) == {end}


class TestAMistakeInTheTest:
    @pytest.mark.parametrize(
        ("body", "kind"),
        [
            ("case.check(kernal)", "NameError"),
            ("case.check(lambda a, b: kernal(a, b))", "NameError"),
            ("case.chek(np.matmul)", "AttributeError"),
            ("case.check(np.matmull)", "AttributeError"),
            ("case.sizes['depth']", "KeyError"),
            ("import kernls", "ImportError"),
            ("__import__('importlib').import_module('kernls')", "ImportError"),
            ("case.check()", "TypeError"),
            ("case.check(lambda a: a)", "TypeError"),
            ("case.check(lambda a, b, out: a)", "TypeError"),
            ("case.check(np.ones(2))", "TypeError"),
            ("case.check(np.matmul, arithmetic='halve')", "ValueError"),
            ("with expect('tf32'): kernal", "NameError"),
        ],
    )
    def test_is_excused_only_by_raises(self, suite, body, kind):
        rules = (BROKEN, "status: flaky, match: '.', when: {needs: tf32}")
        ran = run(suite, body, *rules)
        assert ends(ran) == {"failed"}
        assert "a mistake in the test itself" in ran.text
        assert ends(run(suite, body, f"{BROKEN}, raises: {kind}")) == {"xfailed"}

    def test_a_kernel_may_lack_an_option(self, suite):
        marker = '@pytest.mark.devmatrix(op="softmax", dtype="float32")'
        suite.tests(f"{marker}\ndef test_it(case): case.check(lambda x: 0 * x)")
        suite.matrix(BROKEN)
        ran = suite.run("--dm-no-shrink", "-k", "axis")
        assert any("unexpected keyword" in str(cell.get("failure")) for cell in ran.of_kind("cell"))
        assert ends(ran) == {"xfailed"}

    def test_a_package_below_a_folder_named_test_is_not_the_tests_own(self, suite):
        suite.write("test/env/site-packages/vendored.py", "def product(a, b): return a.gemm(b)")
        source = "sys.path.append('test/env/site-packages'); import vendored"
        suite.tests(
            f"import sys\ndef test_it(): {source}; vendored.product(1, 2)", "test/test_it.py"
        )
        suite.matrix(BROKEN)
        assert ends(suite.run()) == {"xfailed"}

    def test_the_failure_says_nothing_of_rules_where_none_expects_one(self, suite):
        assert "a mistake in the test itself" not in run(suite, "case.check(kernal)").text

    def test_so_is_an_op_that_turns_out_to_be_wrongly_defined(self, suite):
        source = "from pytest_devmatrix.core.errors import BadInputError\n"
        suite.write("kernels.py", source + "def product(a, b): raise BadInputError('wrong vjp')")
        ran = run(suite, "case.check(kernels.product)", BROKEN, before="import kernels")
        assert ends(ran) == {"failed"}

    @pytest.mark.parametrize(
        "body",
        [
            "case.check(kernels.product)",
            "case.check(lambda a, b: kernels.strided(a, b))",
            "case.check(np.left_shift)",
            "np.left_shift(1.5, 2)",
            "np.linalg.inv(np.eye(2, dtype='float16'))",
            "raise ImportError('built without cuDNN')",
        ],
    )
    def test_a_fault_of_the_code_under_test_is_none(self, suite, body):
        source = "def product(a, b): return a.gemm(b)\ndef strided(a, b): product(a, b, step=2)"
        suite.write("kernels.py", source)
        assert ends(run(suite, body, BROKEN, before="import kernels")) == {"xfailed"}


class TestABuiltInRule:
    @pytest.fixture
    def under(self, suite, monkeypatch):
        def under(rule, body, *own):
            text = f"devmatrix: 1\nrules: [{{id: 'builtin:old', reason: why, {rule}}}]"
            files = {**builtin_files(), "old": suite.write("shipped/old.yaml", text)}
            monkeypatch.setattr(f"{builtin_files.__module__}.builtin_files", lambda: files)
            before = "def refuse(*_): raise RuntimeError('new words')"
            return run(suite, body, *own, before=before, more="include: ['builtin:old']")

        from pytest_devmatrix.matrix.reading.files import builtin_files

        return under

    @pytest.mark.parametrize(
        ("expects", "body", "end", "note"),
        [
            ("TypeError", "case.check(np.matmul)", "xpassed", "passed"),
            ("TypeError", "case.check(refuse)", "xfailed", "raised another error"),
            ("AssertionError", "case.check(refuse)", "xfailed", "raised another error"),
            ("RuntimeError, match: old words", "refuse()", "xfailed", "raised another error"),
        ],
    )
    def test_that_is_out_of_date_is_a_note(self, under, monkeypatch, expects, body, end, note):
        ran = under(f"{BROKEN}, raises: {expects}", body)
        assert ran.status == 0 and ends(ran) == {end}
        (line,) = (line for line in ran.summary if line.startswith("note: "))
        assert "builtin:old is out of date" in line and note in line
        assert all(cell["doubts"][0]["rule"] == "builtin:old" for cell in ran.cells.values())
        monkeypatch.setenv("DEVMATRIX_STRICT_BUILTIN", "1")
        assert under(f"{BROKEN}, raises: {expects}", body).status == 1

    def test_that_is_true_of_some_cells_has_no_note(self, under):
        body = "case.check(refuse if case.id.endswith('n4') else np.matmul)"
        ran = under(f"{BROKEN}, raises: RuntimeError", body)
        assert ends(ran) == {"xfailed", "xpassed"} and "note:" not in ran.text

    @pytest.mark.parametrize(
        ("expects", "body"),
        [
            ("TypeError", "case.check(lambda a, b: a @ b + 1)"),
            ("AssertionError, match: has dtype", "case.check(lambda a, b: a @ b + 1)"),
            ("TypeError", "raise ValueError('the gradients differ')"),
            ("ValueError, match: old", "raise ValueError from AssertionError()"),
            ("TypeError", "case.check(lambda a, b: kernal(a, b))"),
        ],
    )
    def test_never_excuses_a_wrong_result_or_a_mistake_that_way(self, under, expects, body):
        assert ends(under(f"{BROKEN}, raises: {expects}", body)) == {"failed"}

    def test_does_not_cover_for_a_rule_of_the_users(self, under):
        rule = f"{BROKEN}, raises: TypeError"
        assert ends(under(rule, "case.check(refuse)", rule)) == {"failed"}
