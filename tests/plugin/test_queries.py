import pytest

import pytest_devmatrix


def test_require_applies_the_verdict_from_there_on(suite):
    suite.matrix(
        "when: {needs: tf32}, status: unsupported",
        "when: {needs: half_fft}, status: broken",
    )
    suite.tests("""
        def test_skips():
            require("tf32")
            assert False
        def test_excused():
            require("half_fft")
            assert False
        def test_too_early():
            assert False
            require("half_fft")
        def test_stale(): require("half_fft")
        def test_free(): require("pool_5d")
        class TestIt(unittest.TestCase):
            def test_method(self): require("tf32")
    """)
    ran = suite.run()
    assert {name: (c["outcome"], c["status"], c["rules"]) for name, c in ran.cells.items()} == {
        "test_skips": ("skipped", "unsupported", ["r1"]),
        "test_excused": ("xfailed", "broken", ["r2"]),
        "test_too_early": ("failed", "supported", []),
        "test_stale": ("failed", "broken", ["r2"]),
        "test_free": ("passed", "supported", []),
        "test_method": ("skipped", "unsupported", ["r1"]),
    }
    assert "r1 (devmatrix.yaml:4): unsupported, 2 cells, 2 through require()" in ran.summary


def test_supports_hears_only_rules_that_match_because_of_the_question(suite):
    suite.matrix(
        "when: {op: conv}, status: flaky",
        "when: {op: conv, dtype: half}, status: broken",
        "when: {layout: channels_last}, tolerance_factor: 2",
    )
    suite.tests("""
        import numpy as np
        @pytest.mark.devmatrix(op="conv")
        def test_x():
            answers = [supports(dtype=np.float16), supports(dtype="float32"), supports(mode="jit")]
            open("answers", "w").write(str([*answers, supports(layout="channels_last")]))
    """)
    ran = suite.run()
    assert (suite.path / "answers").read_text() == "[False, True, False, True]"
    [cell] = ran.cells.values()
    assert [(ask["status"], ask.get("rules", [])) for ask in cell["asks"]] == [
        ("broken", ["r2"]),
        ("unsupported", []),
        ("supported", ["r3"]),
    ]
    assert "supports(mode=jit) is unsupported on numpy-cpu: 1 cell" in ran.summary


@pytest.mark.parametrize(
    ("rule", "block", "outcome", "goes_on"),
    [
        ("status: broken", "1 / 0", "passed", True),
        ("status: broken", "pass", "failed", True),
        ("status: broken, raises: KeyError", "1 / 0", "failed", False),
        ("status: broken", "pytest.skip('own')", "skipped", False),
        ("status: broken", "raise unittest.SkipTest('own')", "skipped", False),
        ("status: flaky", "pass", "passed", True),
        ("status: flaky", "assert False", "passed", True),
        ("status: unsupported", "1 / 0", "skipped", False),
        ("tolerance_factor: 2", "1 / 0", "failed", False),
    ],
)
def test_expect(suite, rule, block, outcome, goes_on):
    suite.matrix(f"when: {{needs: tf32}}, {rule}")
    suite.tests(f"""
        def test_x():
            with expect("tf32"):
                {block}
            open("went-on", "w").close()
    """)
    cell = suite.run().cells["test_x"]
    assert (cell["outcome"], cell["rules"]) == (outcome, ["r1"])
    assert (suite.path / "went-on").exists() is goes_on
    assert cell.get("stale", False) is ((rule, block) == ("status: broken", "pass"))


def test_a_stale_block_is_not_excused_by_the_cells_own_rule(suite):
    suite.matrix("when: {needs: tf32}, status: broken", "when: {test: test_it.py}, status: flaky")
    suite.tests("def test_x():\n with expect('tf32'): pass")
    assert suite.run().outcomes == {"test_x": "failed"}


def test_a_factor_from_expect_ends_with_the_block(suite):
    suite.matrix("when: {needs: tf32}, tolerance_factor: 4")
    suite.tests("""
        from pytest_devmatrix import assert_close
        def test_x():
            with expect("tf32"):
                assert_close(1.3, 1.0, rtol=0, atol=0.1)
            with pytest.raises(AssertionError):
                assert_close(1.3, 1.0, rtol=0, atol=0.1)
    """)
    assert suite.run().outcomes == {"test_x": "passed"}


def test_at_import_time_the_answer_is_for_the_module(suite):
    suite.matrix("when: {needs: tf32}, status: skip", "when: {needs: jit}, status: broken")
    suite.tests("require('tf32')\ndef test_never(): pass", "test_a.py")
    suite.tests("HAS = supports('tf32')\ndef test_part(): assert HAS is False", "test_b.py")
    suite.tests("require('jit')\ndef test_excused(): assert False", "test_c.py")
    ran = suite.run()
    assert ran.outcomes == {"test_part": "passed", "test_excused": "xfailed"}
    modules = {line["id"]: line["outcome"] for line in ran.of_kind("module")}
    assert modules == {"test_a.py": "skipped", "test_b.py": "passed", "test_c.py": "passed"}
    assert "1 through require(), 1 through supports()" in ran.text


def test_the_root_conftest_may_ask_as_it_is_imported(suite):
    suite.write(
        "m.yaml", "devmatrix: 1\nrules: [{id: a, when: {needs: tf32}, status: skip, reason: b}]"
    )
    suite.write("conftest.py", "from pytest_devmatrix import supports\nassert not supports('tf32')")
    suite.tests("def test_x(): pass")
    assert suite.run("--dm-matrix=m.yaml", "--dm-device=numpy").outcomes == {"test_x": "passed"}


@pytest.mark.parametrize(("status", "outcome"), [("unsupported", "skipped"), ("broken", "xfailed")])
def test_what_a_wide_fixture_requires_holds_for_every_test_that_uses_it(suite, status, outcome):
    suite.matrix(f"when: {{needs: tf32}}, status: {status}")
    suite.tests("""
        @pytest.fixture(scope="module")
        def model(): require("tf32")
        def test_a(model): assert False
        def test_b(model): assert False
        def test_c(): pass
        class TestIt(unittest.TestCase):
            @classmethod
            def setUpClass(cls): require("tf32")
            def test_d(self): assert False
            def test_e(self): assert False
    """)
    cells = suite.run().cells
    assert cells.pop("test_c")["rules"] == []
    assert [(c["outcome"], c["rules"]) for c in cells.values()] == [(outcome, ["r1"])] * 4


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("supports('pool5d')", "unknown capability 'pool5d'; did you mean 'pool_5d'?"),
        ("require(dtpye='half')", "unknown axis 'dtpye'; did you mean 'dtype'?"),
        ("require(dtype='half')", "dtype= must be one value"),
        ("expect(op='lstn').__enter__()", "did you mean 'lstm'?"),
        ("supports()", "needs a capability or an axis"),
    ],
)
def test_a_misspelt_question_raises_and_no_rule_excuses_it(suite, call, cause):
    suite.matrix("when: {test: test_it.py}, status: flaky")
    suite.tests(f"def test_x(): {call}")
    cell = suite.run().cells["test_x"]
    assert cell["outcome"] == "failed" and cause in cell["failure"]["message"]


def test_asking_works_with_no_matrix_and_no_flag(suite):
    suite.tests("def test_x(): assert supports('tf32') and not supports(mode='jit')")
    suite.pytester.runpytest("-p", "devmatrix").assert_outcomes(passed=1)


def test_asking_without_the_plugin_says_how_to_load_it(monkeypatch):
    monkeypatch.setattr("pytest_devmatrix.plugin.queries.running_configs", [])
    with pytest.raises(RuntimeError, match="-p devmatrix"):
        pytest_devmatrix.supports("tf32")


@pytest.mark.skipif(pytest.version_tuple < (9,), reason="pytest has subtests since 9.0")
def test_expect_covers_the_subtests_inside_it(suite):
    suite.matrix("when: {needs: tf32}, status: broken, raises: AssertionError")
    suite.tests("""
        def test_excused(subtests):
            with expect("tf32"), subtests.test(): assert False
        def test_other_error(subtests):
            with expect("tf32"), subtests.test(): raise KeyError
        def test_stale(subtests):
            with expect("tf32"), subtests.test(): pass
        def test_after_the_block(subtests):
            with expect("tf32"): assert False
            with subtests.test(): assert False
        class TestIt(unittest.TestCase):
            def test_case(self):
                with expect("tf32"), self.subTest(): assert False
    """)
    ran = suite.run()
    assert list(ran.outcomes.values()) == ["passed", "failed", "failed", "failed", "passed"]
    assert [name for name, cell in ran.cells.items() if cell.get("stale")] == ["test_stale"]


def test_a_rule_whose_failure_an_inner_block_took_is_not_stale(suite):
    suite.matrix("when: {needs: tf32}, status: broken", "when: {needs: jit}, status: broken")
    suite.tests("""
        def test_nested():
            with expect("tf32"), expect("tf32"): assert False
        def test_required():
            require("tf32")
            with expect("tf32"): assert False
        def test_another_rule():
            with expect("jit"), expect("tf32"): assert False
        def test_second_block():
            with expect("tf32"): assert False
            with expect("tf32"): pass
    """)
    assert list(suite.run().outcomes.values()) == ["passed", "xfailed", "failed", "failed"]


def test_runxfail_shows_the_failure_that_expect_excuses(suite):
    suite.matrix("when: {needs: tf32}, status: broken")
    suite.tests("""
        def test_fails():
            with expect("tf32"): assert False
        def test_passes():
            with expect("tf32"): pass
    """)
    assert list(suite.run("--runxfail").outcomes.values()) == ["failed", "passed"]


@pytest.mark.parametrize(("body", "warns"), [('supports(op="lu")', False), ("pass", True)])
def test_a_rule_that_gets_its_axis_from_a_question_is_not_called_blind(suite, body, warns):
    suite.matrix("when: {test: '*::test_it', op: lu}, status: unsupported")
    suite.tests(f"def test_it(): {body}")
    assert any("has the axis 'op'" in line for line in suite.run().summary) == warns
