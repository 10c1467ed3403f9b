from dataclasses import replace

import pytest
from support import runs

from pytest_devmatrix.cli import main
from pytest_devmatrix.core.status import Outcome, Status
from pytest_devmatrix.results import CellRecord, Failure, FailureKind, ModuleRecord, RuleRecord

RULES = (
    RuleRecord("gap", "no kernel", "m.yaml:3", Status.UNSUPPORTED),
    RuleRecord("bug", "wrong", "m.yaml:7", Status.BROKEN),
)
FIELDS = {
    "passed": {"outcome": Outcome.PASSED},
    "failed": {
        "outcome": Outcome.FAILED,
        "failure": Failure(FailureKind.EXCEPTION, "x\ny", "KeyError"),
    },
    "gap": {"outcome": Outcome.SKIPPED, "status": Status.UNSUPPORTED, "rules": ("gap",)},
    "bug": {"outcome": Outcome.XFAILED, "status": Status.BROKEN, "rules": ("bug",)},
    "own skip": {"outcome": Outcome.SKIPPED, "reason": "needs a network"},
    "not run": {"outcome": Outcome.NOT_RUN},
}


def run_of(states, device="cupy-rocm", job="job", assumed=None):
    cells = [
        CellRecord(f"t.py::{name}[{device}]", device, **FIELDS[state])
        for name, state in states.items()
    ]
    if assumed:
        cells = [replace(cell, outcome=Outcome.NOT_RUN, failure=None) for cell in cells]
    [run] = runs.job(1, job, device, [cell.id for cell in cells], rules=RULES, assumed=assumed)
    return replace(run, cells=tuple(cells))


@pytest.fixture
def diff(tmp_path, capsys):
    def compare(old, new, *flags):
        for name, side in (("old", old), ("new", new)):
            (tmp_path / name).write_text(runs.to_text(side if isinstance(side, list) else [side]))
        status = main(["diff", str(tmp_path / "old"), str(tmp_path / "new"), *flags])
        return status, capsys.readouterr().out.splitlines()

    return compare


@pytest.mark.parametrize(
    ("old", "new", "status", "heading", "cause"),
    [
        ("passed", "gap", 1, "newly skipped", "gap (m.yaml:3): no kernel"),
        ("passed", "own skip", 1, "newly skipped", "needs a network"),
        ("failed", "bug", 1, "newly excused", "bug (m.yaml:7): wrong"),
        ("passed", "not run", 1, "no longer reached", None),
        ("passed", None, 1, "gone", None),
        ("gap", "passed", 0, "newly run", "gap (m.yaml:3): no kernel"),
        ("bug", "passed", 0, "no longer failing", "bug (m.yaml:7): wrong"),
        (None, "passed", 0, "new", None),
    ],
)
def test_each_change_is_filed_under_its_rule(diff, old, new, status, heading, cause):
    sides = (run_of({"same": "failed", **({"x": state} if state else {})}) for state in (old, new))
    causes = [f"  {cause}"] if cause else []
    exits, lines = diff(*sides)
    if new == "not run":
        assert lines.pop(0).endswith("1 test never ran")
    assert (exits, lines) == (status, [f"{heading} (1)", *causes, "    t.py::x[cupy-rocm]"])


def test_a_new_failure_comes_with_its_error(diff):
    assert diff(run_of({"x": "gap"}), run_of({"x": "failed"})) == (
        1,
        ["newly failing (1)", "    t.py::x[cupy-rocm]  KeyError: x"],
    )


def test_two_profiles_compare_across_their_devices(diff):
    old = run_of({"x": "passed", "y": "passed"}, "cupy-cuda", assumed="h100")
    status, lines = diff(old, run_of({"x": "passed", "y": "gap"}, assumed="mi50"))
    assert (status, lines[0], lines[2:]) == (1, "newly skipped (1)", ["    t.py::y[cupy-rocm]"])


def test_a_real_run_and_a_profile_differ_only_in_verdicts(diff):
    real = run_of({"a": "own skip", "b": "bug", "c": "gap", "d": "failed"})
    assumed = run_of({"a": "passed", "b": "bug", "c": "gap", "d": "passed"}, assumed="mi300")
    assert diff(real, assumed) == (0, ["no cell changed"])


def test_jobs_are_kept_apart(diff):
    old = [run_of({"x": "passed"}, job=job) for job in ("a", "b")]
    _, lines = diff(old, [run_of({"x": "gap"}, job="a"), old[1]])
    assert lines[2:] == ["    a: t.py::x[cupy-rocm]"]


def test_cells_gone_with_their_module_say_why(diff):
    new = replace(run_of({}), modules=(ModuleRecord("t.py", Outcome.SKIPPED, "no \x1b[2Jcupy"),))
    assert diff(run_of({"x": "passed"}), new)[1][:2] == ["gone (1)", "  t.py: no \\x1b[2Jcupy"]


def test_a_long_group_is_cut_unless_verbose(diff):
    old, new = (run_of({f"x{n}": state for n in range(25)}) for state in ("passed", "gap"))
    assert diff(old, new)[1][-1] == "    ... and 5 more (--verbose lists them)"
    assert len(diff(old, new, "-v")[1]) == 27
