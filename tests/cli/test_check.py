import json
from pathlib import Path

import pytest
from support.inspecting import UNREADABLE, Project
from support.matrices import text_of

from pytest_devmatrix import results
from pytest_devmatrix.core.status import Outcome


@pytest.fixture
def project(pytester, capsys):
    return Project(pytester, capsys)


def write_shard(index, id, skipped_module=None):
    writer = results.Writer(Path(f"{index}.jsonl"))
    started = "2026-03-01T10:00:00.000000+00:00"
    writer.write(results.RunRecord((), (), (id,), started, shard=results.Shard(index, 2)))
    writer.write(results.CellRecord(id, None, Outcome.PASSED))
    if skipped_module:
        writer.write(results.ModuleRecord(skipped_module, Outcome.SKIPPED, "not here"))
    writer.write(results.EndRecord(0, 1.0))
    writer.close()


def test_a_sound_matrix_passes(project):
    project.write("devmatrix.yaml", text_of("when: {op: lu}, status: skip, expires: 2999-01-01"))
    assert project.run("check") == "1 rule in 1 file: no findings\n"


def test_it_says_so_when_there_is_no_matrix(project):
    assert project.run("check").startswith("nothing to check")


def test_expired_dead_and_covered_rules_are_findings(project):
    matrix = text_of(
        "id: old, when: {op: conv}, status: skip, expires: 2020-01-31",
        "id: dead, when: {backend: numpy, platform: cuda}, status: skip",
        "id: narrow, when: {op: lu, dtype: half}, status: broken",
        "id: wide, when: {op: lu}, status: unsupported",
        "id: twin, when: {op: [lu]}, status: unsupported",
    )
    project.write("m/a.yaml", matrix)
    project.write("pytest.ini", "[pytest]\ndevmatrix_paths = m\n")
    assert project.run("check", exits=1).splitlines() == [
        "m/a.yaml:3: rule 'old' expired on 2020-01-31; "
        "remove it, or move the date if it still holds",
        "m/a.yaml:4: rule 'dead' can never match: no device has backend: numpy and platform: cuda",
        "m/a.yaml:5: rule 'narrow' is covered by 'wide' (m/a.yaml:6), so it can be removed",
        "m/a.yaml:7: rule 'twin' is covered by 'wide' (m/a.yaml:6), so it can be removed",
        "5 rules in 1 file: 4 findings",
    ]


def test_a_built_in_rule_may_cover_but_is_never_a_finding(project):
    rules = (
        "when: {rocm: 2.6, op: logm}, status: unsupported",
        "when: {rocm: '<4', needs: pool_5d}, status: crashes",
    )
    project.write("a.yaml", text_of(*rules, head="include: builtin:rocm\ndisable: builtin:gone"))
    finding, warning, _ = project.run("check", "a.yaml", exits=1).splitlines()
    assert "rule 'r0' is covered by 'builtin:rocm-complex-blas'" in finding
    assert warning.startswith("warning: a.yaml:3: 'disable' names 'builtin:gone'")


def test_the_projects_backends_are_known(project):
    project.write("devmatrix.yaml", text_of("when: {device: myrt-npu}, status: skip"))
    assert "unknown device 'myrt-npu'" in project.run("check", exits=4)
    project.write(
        "conftest.py",
        "from pytest_devmatrix import Backend\n"
        "class MyRuntime(Backend):\n"
        "    name = 'myrt'\n"
        "    def probe(self): return []\n"
        "def pytest_devmatrix_backends(): return [MyRuntime()]\n",
    )
    assert "no findings" in project.run("check")


def test_results_show_the_patterns_that_match_nothing(project):
    patterns = ("t/a.py::test_one", "t/a.py::test_onne", "t/gone.py", "'*::test_b'", "t/c.py::x")
    rules = (f"when: {{test: {pattern}}}, status: skip" for pattern in patterns)
    project.write("devmatrix.yaml", text_of(*rules))
    write_shard(1, "t/a.py::test_one[1]", skipped_module="t/c.py")
    write_shard(2, "t/b.py::test_b")
    typo, gone, _ = project.run("check", "--results", "1.jsonl", "2.jsonl", exits=1).splitlines()
    assert typo.endswith("'t/a.py::test_onne' matches nothing; did you mean 't/a.py::test_one'?")
    assert gone.startswith("devmatrix.yaml:5: rule 'r2': test 't/gone.py' matches nothing")
    partial = project.run("check", "--results", "1.jsonl").splitlines()[0]
    assert partial.startswith("warning: ") and "2/2" in partial.partition("(but ")[2]


UNMARKED = """
import pytest
from pytest_devmatrix import supports

@pytest.mark.parametrize(("n", "thing"), [(1, object()), (2, object())])
def test_sized(n, thing): pass
def test_asks(): supports("pool_5d"), supports(dtype="float16")
"""


def test_results_show_the_rules_that_no_test_could_match_on_any_device(project, pytester):
    reachable = (
        "{platform: rocm, params: {n: 2}}",
        "{cuda: '<12', params: {thing: anything}}",
        "{platform: mps, needs: pool_5d}",
        "{platform: tpu, dtype: half}",
    )
    unreachable = (
        "{op: fft}",
        "{platform: rocm, params: {n: 3}}",
        "{test: '*::test_sized', ndim: 2}",
    )
    rules = (f"when: {when}, status: skip" for when in (*reachable, *unreachable))
    project.write("devmatrix.yaml", text_of(*rules, head="devices: [numpy]"))
    project.write("test_it.py", UNMARKED)
    pytester.runpytest_inprocess("-p", "devmatrix", "--dm-results=r.jsonl").assert_outcomes(
        passed=3
    )
    *found, _ = project.run("check", "--results", "r.jsonl", exits=1).splitlines()[-4:]
    assert [line.split("'")[1] for line in found] == ["r4", "r5", "r6"]
    assert all("no recorded test could match it, on any device" in line for line in found)
    assert found[0].endswith(
        "none has the axis 'op'; give it with a marker, or 'labels' or 'op_from'"
    )


@pytest.mark.parametrize("kind", UNREADABLE)
def test_an_unreadable_matrix_is_refused(project, kind):
    assert project.refuses_matrix(kind, "check")


@pytest.mark.parametrize("text", [None, "", "{\n{\n", json.dumps({"kind": "run", "format": 99})])
def test_unreadable_results_are_refused(project, text):
    if text is not None:
        project.write("r.jsonl", text)
    assert "r.jsonl" in project.run("check", "--results", "r.jsonl", exits=4)


def test_a_rule_covers_another_only_with_all_its_arithmetic(project):
    matrix = text_of(
        "id: wide, when: {op: conv}, arithmetic: half_sums",
        "id: implied, when: {op: conv, ndim: 3}, arithmetic: half_intermediates",
        "id: other, when: {op: conv, ndim: 4}, arithmetic: normwise",
    )
    project.write("devmatrix.yaml", matrix)
    finding, _ = project.run("check", exits=1).splitlines()
    assert "'implied' is covered by 'wide'" in finding


def test_a_name_that_no_op_has_gets_a_warning(project):
    matrix = text_of(
        "when: {options: {nrom: ortho, view: [null, slised]}}, status: skip",
        "when: {options: {cropped: true}}, unless: {values: [normal, ofset]}, status: skip",
        "when: {sizes: {lenght.len: 1, m: 2}}, status: skip",
    )
    project.write("devmatrix.yaml", matrix)
    *warnings, _ = project.run("check").splitlines()
    guesses = [line.rpartition("did you mean ")[2] for line in warnings]
    assert guesses == ["'norm'?", "'sliced'?", "'offset'?", "'length'?"]
