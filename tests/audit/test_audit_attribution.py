"""Which rule a pass or a failure counts for, where several have a say in one test."""

import pytest
from support.auditing import Scratch


@pytest.fixture
def scratch(tmp_path):
    return Scratch(tmp_path)


def capabilities(*names):
    return f"capabilities: {{{', '.join(f'{name}: {{about: it}}' for name in names)}}}"


def verdicts(rules):
    return {name: rule["verdict"] for name, rule in rules.items()}


def test_questions_from_inside_a_test_are_judged_one_by_one(scratch):
    statuses = dict.fromkeys(("first", "hidden", "good", "bad", "own", "x", "y"), "unsupported")
    statuses |= dict.fromkeys(("mended", "wrong"), "broken")
    rules = {name: f"when: {{needs: {name}}}, status: {s}" for name, s in statuses.items()}
    rules["loop"] = "when: {ndim: [4, 5]}, status: broken"
    scratch.matrix(rules, capabilities(*statuses))
    scratch.tests("""
        def test_chain():
            require("first")
            require("hidden")

        def test_parts():
            if supports("good"):
                assert True
            if supports("bad"):
                raise NotImplementedError

        def test_blocks():
            with expect("mended"):
                pass
            with expect("wrong"):
                assert False

        def test_loop():
            for ndim in (3, 4, 5):
                with expect(ndim=ndim):
                    assert ndim < 5

        def test_both():
            if all([supports("x"), supports("y")]):
                assert False

        def test_fails_anyway():
            supports("own")
            assert False
    """)
    _, rules = scratch.audit("--fix")
    assert verdicts(rules) == {
        **dict.fromkeys(("first", "hidden", "good", "mended"), "stale"),
        **dict.fromkeys(("bad", "wrong", "x", "y"), "holds"),
        "loop": "too_broad",
        "own": "untested",
    }
    assert rules["own"]["cells"] == {"unrelated": 1}
    assert rules["loop"]["narrower"] == [{"device": "toy-cpu", "ndim": 5}]
    status, cells = scratch.pytest("-k", "not anyway")
    assert status == 0 and {cell["outcome"] for cell in cells.values()} == {"passed"}
    assert cells["test_chain"]["rules"] == [] and cells["test_parts"]["rules"] == ["bad"]


def test_a_question_at_import_is_judged_by_its_module(scratch):
    names = ("fine", "mixed", "missing", "deadly", "more")
    rules = {name: f"when: {{needs: {name}}}, status: unsupported" for name in names}
    rules["inner"] = "when: {test: test_fine.py::test_known}, status: broken"
    scratch.matrix(rules, capabilities(*names))
    good, bad = "def test_good(): pass\n", "def test_known(): assert False\n"
    scratch.tests(f'require("fine")\n{good}{bad}', "test_fine.py")
    scratch.tests(f'require("mixed")\n{good}{bad}', "test_mixed.py")
    scratch.tests('require("missing")\nimport no_such_library\n', "test_missing.py")
    scratch.tests('require("deadly")\nos._exit(9)\n', "test_deadly.py")
    sizes = '@pytest.mark.parametrize("n", [1, 2] if supports("more") else [1])'
    scratch.tests(f"{sizes}\ndef test_sizes(n): pass\n", "test_more.py")
    _, rules = scratch.audit("--fix")
    assert verdicts(rules) == {
        **dict.fromkeys(("fine", "more"), "stale"),
        **dict.fromkeys(("missing", "deadly", "inner"), "holds"),
        "mixed": "too_broad",
    }
    assert rules["deadly"]["cells"] == {"crashed": 1}
    assert "move its require()" in rules["mixed"]["note"] and not rules["mixed"]["fixable"]
    status, cells = scratch.pytest()
    assert status == 0
    assert set(cells) == {"test_good", "test_known", "test_sizes[1]", "test_sizes[2]"}


def test_statuses_and_factors_are_told_apart(scratch):
    def on(test, what):
        return f"when: {{test: test_it.py::test_{test}}}, {what}"

    scratch.matrix(
        {
            "idle": on("exact", "tolerance_factor: 4"),
            "needed": on("rough", "tolerance_factor: 4"),
            "lavish": on("rough", "tolerance_factor: 100"),
            "status": on("rough", "status: unsupported"),
            "twin-1": on("twins", "tolerance_factor: 4"),
            "twin-2": on("twins", "tolerance_factor: 4"),
            "both": on("both", "status: unsupported, tolerance_factor: 4"),
            "beside": on("raises", "tolerance_factor: 4"),
            "narrow": on("raises", "status: broken, raises: KeyError, match: lost"),
            "tighter": on("exact", "tolerance_factor: 0.5"),
        }
    )
    scratch.tests("""
        from pytest_devmatrix.core.running_cell import current_gauge

        def off_by(bounds):
            gauge = current_gauge()
            gauge.record(bounds / gauge.factor)
            assert bounds <= gauge.factor

        def test_exact(): off_by(0.1)
        def test_rough(): off_by(3)
        def test_twins(): off_by(3)
        def test_both(): off_by(3)
        def test_raises(): raise KeyError("lost")
    """)
    _, rules = scratch.audit("--fix")
    assert verdicts(rules) == {
        **dict.fromkeys(("idle", "lavish", "status"), "stale"),
        **dict.fromkeys(("needed", "twin-1", "twin-2", "narrow"), "holds"),
        **dict.fromkeys(("beside", "tighter"), "untested"),
        "both": "too_broad",
    }
    assert "tolerance_factor alone" in rules["both"]["note"]
    status, cells = scratch.pytest()
    assert status == 0
    assert (cells["test_rough"]["outcome"], cells["test_rough"]["rules"]) == ("passed", ["needed"])
    assert cells["test_both"]["outcome"] == "passed"
    assert cells["test_both"]["rules"] == ["both-tolerance"]
    assert scratch.audit()[0] == 0


def test_a_flaky_rule_is_stale_only_after_repeats_and_is_never_freed(scratch):
    scratch.matrix(
        {
            name: f"when: {{test: test_it.py::test_{name}}}, status: flaky"
            for name in ("steady", "shaky")
        }
    )
    scratch.tests("""
        def runs_of(name):
            with open(name, "a") as file:
                file.write("x")
            return os.path.getsize(name)

        def test_steady(): runs_of("steady")
        def test_shaky(): assert runs_of("shaky") != 4
    """)
    before = scratch.text
    done = scratch.devmatrix("audit")
    assert done.returncode == 0 and scratch.text == before
    assert "stale      steady (devmatrix.yaml:5)" in done.stdout
    assert "holds      shaky" in done.stdout and "a good run proves little" in done.stdout
    assert len((scratch.path / "steady").read_text()) == 6


def test_a_fix_that_would_turn_another_test_red_is_left_out(scratch):
    names = ("shared", "helper", "own", "part")
    rules = {name: f"when: {{needs: {name}}}, status: unsupported" for name in names}
    for name in ("strict", "unrun"):
        rules[name] = f"when: {{test: test_c.py::test_{name}}}, status: unsupported"
    scratch.matrix(rules, capabilities(*names))
    scratch.tests('HAS = supports("helper")', "helper.py")
    scratch.tests("import helper\ndef test_first(): pass", "test_a.py")
    scratch.tests("import helper\ndef test_second(): assert not helper.HAS", "test_b.py")
    scratch.tests(
        """
        @pytest.fixture(scope="module")
        def shared(): require("shared")
        def test_good(shared): pass
        def test_bad(shared): assert False

        @pytest.mark.xfail(strict=True)
        def test_strict(): pass
        @pytest.mark.xfail(run=False)
        def test_unrun(): pass
        """,
        "test_c.py",
    )
    scratch.tests('supports("own")\ndef test_part(): assert not supports("part")', "test_d.py")
    _, rules = scratch.audit("--fix")
    assert verdicts(rules) == {
        **dict.fromkeys(("helper", "own"), "stale"),
        **dict.fromkeys(("strict", "unrun"), "untested"),
        "shared": "too_broad",
        "part": "holds",
    }
    assert "make test_c.py::test_bad fail" in rules["shared"]["note"]
    assert "make test_b.py::test_second fail" in rules["helper"]["note"]
    assert not rules["shared"]["fixable"] and not rules["helper"]["fixable"]


def test_a_projects_own_graph_mode_is_not_one_that_the_device_lacks(scratch):
    rules = {
        "of-a-cell": "when: {mode: graph, test: '*::test_cell'}, status: unsupported",
        "of-a-question": "when: {mode: graph, needs: it}, status: unsupported",
    }
    scratch.matrix(rules, "axes: {mode: [eager, graph]}\n" + capabilities("it"))
    scratch.tests("""
        @pytest.mark.devmatrix
        def test_cell(mode): pass

        def test_question():
            require("it", mode="graph")
    """)
    assert verdicts(scratch.audit()[1]) == dict.fromkeys(rules, "stale")
