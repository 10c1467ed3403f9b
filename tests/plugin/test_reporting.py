"""The results file, the summary, JUnit XML and the command that reruns a cell."""

import shlex
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from pytest_devmatrix import results

POOL = """
    @pytest.mark.devmatrix(op="max_pool", dtype="float32", ndim=[3, 4, 5])
    def test_pool(device, dtype, ndim):
        assert ndim != 4
"""
NO_5D = "when: {needs: pool_5d}, status: unsupported"


def test_the_results_file(suite):
    suite.matrix(NO_5D)
    suite.tests(POOL)
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.org"]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "x"], check=True)
    ran = suite.run()
    assert [line["kind"] for line in ran.lines] == [
        "run",
        "start",
        "cell",
        "start",
        "cell",
        "cell",
        "end",
    ]
    assert ran.header["format"] == 1 and ran.header["job"] == "numpy-cpu"
    assert ran.header["planned"] == [cell["id"] for cell in ran.cells.values()]
    assert ran.header["devices"][0]["facts"]["backend"] == "numpy"
    assert ran.header["commit"] == subprocess.getoutput("git rev-parse HEAD")
    expected = {
        "kind": "cell",
        "id": "test_it.py::test_pool[numpy-cpu-float32-5]",
        "device": "numpy-cpu",
        "axes": {"op": "max_pool", "dtype": "float32", "ndim": 5},
        "needs": ["pool_5d"],
        "status": "unsupported",
        "rules": ["r1"],
        "outcome": "skipped",
        "seconds": 0.0,
    }
    assert expected.items() <= ran.lines[-2].items()
    [run] = results.read(suite.path / "results.jsonl")
    assert run.end.exit_status == 1
    assert [rule.where for rule in run.header.rules if rule.id == "r1"] == ["devmatrix.yaml:4"]
    assert not any(rule.id.startswith("builtin:") for rule in run.header.rules)


@pytest.mark.parametrize("workers", [[], ["-p", "xdist", "-n", "1"]])
def test_a_run_that_stops_early_still_has_a_line_for_every_item(suite, workers):
    suite.matrix()
    suite.tests(POOL)
    ran = suite.run("-x", *workers, process=bool(workers))
    assert list(ran.outcomes.values()) == ["passed", "failed", "not_run"]
    assert ran.lines[-2]["axes"]["ndim"] == 5


def test_a_killed_run_keeps_what_it_finished_and_shows_where_it_died(suite):
    suite.matrix()
    suite.tests("def test_a(): pass\ndef test_b(): os.kill(os.getpid(), 9)\ndef test_c(): pass")
    assert suite.run(process=True).outcomes == {"test_a": "passed"}
    [run] = results.read(suite.path / "results.jsonl")
    assert (run.unfinished, run.end) == (("test_it.py::test_b",), None)


def test_a_module_that_gives_no_cells_is_recorded(suite):
    suite.matrix()
    suite.tests("import not_a_module", "test_a.py")
    suite.tests("pytest.importorskip('not_a_module')", "test_b.py")
    a, b = suite.run().of_kind("module")
    assert (a["outcome"], b["outcome"]) == ("error", "skipped")
    assert a["reason"] == "ModuleNotFoundError: No module named 'not_a_module'"


def test_the_summary_is_a_grid_and_then_the_cells_of_each_rule(suite):
    suite.matrix(NO_5D, devices="[numpy, strict]")
    suite.tests(POOL + "    def test_plain(): pass")
    assert suite.run().summary == [
        "op        numpy-cpu               strict-cpu",
        "max_pool  1 pass, 1 FAIL, 1 skip  1 pass, 1 FAIL, 1 skip",
        "(no op)   1 pass                  -",
        "",
        "r1 (devmatrix.yaml:4): unsupported, 2 cells",
        "    why 1",
        "      test_it.py::test_pool[numpy-cpu-float32-5]",
        "      test_it.py::test_pool[strict-cpu-float32-5]",
    ]


def test_junit_xml_carries_the_device_and_rules_as_text(suite):
    suite.write(
        "devmatrix.yaml",
        "devmatrix: 1\ndevices: [numpy]\n"
        "rules: [{id: five, when: {ndim: 5}, status: skip, reason: '<b> & ]]>'}]",
    )
    suite.tests(POOL)
    suite.run("--junitxml=out.xml")
    cases = list(ElementTree.parse(suite.path / "out.xml").iter("testcase"))
    properties = [{p.get("name"): p.get("value") for p in c.iter("property")} for c in cases]
    assert "::test_pool[numpy-cpu-float32-4]' --dm-device=numpy-cpu" in properties[1].pop("rerun")
    assert properties == [{"device": "numpy-cpu"}] * 2 + [{"device": "numpy-cpu", "rules": "five"}]
    assert "<b> & ]]>" in cases[2].find("skipped").get("message")


def rerun(suite, ran):
    lines = ran.result.outlines
    [at] = [index for index, line in enumerate(lines) if "to rerun this test alone" in line]
    return suite.pytester.run(
        sys.executable, "-m", *shlex.split(lines[at + 1].removeprefix("python -m "))
    )


def test_a_failing_cell_prints_the_command_that_reruns_it_alone(suite, monkeypatch):
    suite.write("my rules.yaml", 'devmatrix: 1\naxes: {word: [plain, "it\'s $(odd)"]}')
    suite.tests("@pytest.mark.devmatrix\ndef test_x(word): assert word == 'plain'", "sub/test_a.py")
    monkeypatch.chdir(suite.path / "sub")
    ran = suite.run("--dm-matrix", "../my rules.yaml", "--dm-device=strict", "--dm-seed=7")
    assert "--dm-device=strict-cpu " in ran.text and "--dm-seed=7" in ran.text
    rerun(suite, ran).assert_outcomes(failed=1)


@pytest.mark.parametrize("argument", ["lib.fft", "lib.fft.test_a"])
@pytest.mark.parametrize("inside", [True, False])
def test_pyargs_ids_start_at_the_top_level_package(suite, tmp_path, monkeypatch, argument, inside):
    site = suite.path / "env" / "site" if inside else tmp_path
    for name in ("lib/__init__.py", "lib/fft/__init__.py"):
        suite.write(site / name, "")
    suite.tests(
        "def test_x(): assert False\ndef test_y(): assert False", site / "lib/fft/test_a.py"
    )
    suite.matrix("when: {test: 'lib/fft/test_a.py::test_x'}, status: skip")
    monkeypatch.setenv("PYTHONPATH", str(site))
    ran = suite.run("--pyargs", argument, process=True)
    assert {cell["id"]: cell["outcome"] for cell in ran.cells.values()} == {
        "lib/fft/test_a.py::test_x": "skipped",
        "lib/fft/test_a.py::test_y": "failed",
    }
    rerun(suite, ran).assert_outcomes(failed=1)


def test_a_cell_that_another_plugin_runs_in_a_child_has_its_outcome(suite):
    suite.conftest("""
        def pytest_runtest_protocol(item):
            outcome = item.name.removeprefix("test_")
            report = pytest.TestReport(item.nodeid, item.location, {}, outcome, "why", "call")
            item.ihook.pytest_runtest_logreport(report=report)
            return True
    """)
    suite.tests("def test_passed(): pass\ndef test_failed(): pass")
    assert suite.run().outcomes == {"test_passed": "passed", "test_failed": "failed"}


def test_ids_are_the_same_through_a_link_to_the_rootdir(suite, tmp_path):
    suite.tests("def test_x(): pass")
    (link := tmp_path / "link").symlink_to(suite.path)
    ran = suite.run("test_it.py", f"--rootdir={link}")
    assert ran.header["planned"] == ["test_it.py::test_x"]
