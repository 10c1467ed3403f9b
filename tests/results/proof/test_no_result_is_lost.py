"""No run's results are overwritten, or outweighed by those of a different run."""

import json
import subprocess
import sys
import time

import pytest
from support import runs

from pytest_devmatrix.core.status import Outcome
from pytest_devmatrix.results import json_files

TEST = "def test_x(): assert 'FAIL' not in os.environ"


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"commit": "b" * 40}, "at different git commits, so neither is a retry"),
        ({"matrix": "other"}, "under different matrices, so neither is a retry"),
        ({"release": "9.0"}, "test failed"),
    ],
)
@pytest.mark.parametrize("total", [1, 2])
def test_a_pass_from_another_run_is_no_retry(tmp_path, command, change, said, total):
    first, *rest = runs.job(total, matrix="one")
    failed = runs.with_cells(first, 1, outcome=Outcome.FAILED)
    retry = runs.with_header(first, "retry.jsonl", started="2026-03-02T00:00:00+00:00")
    command("merge", *runs.save([failed, retry, *rest], tmp_path), exits=0)
    files = runs.save([failed, runs.with_header(retry, **change), *rest], tmp_path)
    assert said in command("merge", *files, "-o", tmp_path / "merged", exits=1)
    assert said in command("merge", tmp_path / "merged", exits=1)


def test_a_rule_that_a_variable_switches_on_makes_no_retry(suite, run, command, monkeypatch):
    suite.tests(TEST)
    suite.matrix("when: {env: {LENIENT: 'yes'}}, status: skip")
    monkeypatch.setenv("FAIL", "1")
    failed = run("failed.jsonl", exits=1)
    monkeypatch.setenv("LENIENT", "yes")
    assert "under different rules" in command("merge", failed, run("skipped.jsonl"), exits=1)


def test_a_stale_rule_is_found_over_all_shards(suite, run, command):
    suite.tests("@pytest.mark.parametrize('n', range(4))\ndef test_x(n): pass")
    suite.matrix("when: {test: '*test_x*'}, status: broken")
    files = [run(f"{k}.jsonl", f"--dm-shard={k}/2") for k in (1, 2)]
    assert "test_it.py::test_x: stale rule r1" in command("merge", *files, exits=1)


@pytest.mark.parametrize(
    ("args", "noted"),
    [
        (["--ignore=test_b.py"], "--ignore test_b.py"),
        (["--ignore-glob=*_b.py"], "--ignore-glob '*_b.py'"),
        (["-o", "python_files=test_it.py"], "-o python_files=test_it.py"),
    ],
)
def test_merge_notes_files_that_were_left_out(suite, run, command, args, noted):
    suite.tests(TEST)
    suite.tests(TEST, "test_b.py")
    assert f"was narrowed by {noted}\n" in command("merge", run("r.jsonl", *args), exits=0)


@pytest.mark.parametrize("state", ["whole", "killed", "cut in its first line"])
def test_merge_never_writes_over_a_shard(tmp_path, command, state):
    files = runs.save(runs.job(3), tmp_path)
    first = tmp_path / "mi300-1.jsonl"
    whole = first.read_text()
    before = {"whole": whole, "killed": whole[:-60]}.get(state, whole[:40])
    first.write_text(before)
    for args in (["-o", *files], [*files, "-o", first]):
        assert "would overwrite the results of a run" in command("merge", *args, exits=4)
    assert first.read_text() == before


@pytest.mark.parametrize("total", [1, 3])
def test_merge_replaces_what_it_wrote_before(tmp_path, command, total):
    merged = tmp_path / "merged.jsonl"
    merged.touch()
    command("merge", *runs.save(runs.job(total, "old"), tmp_path), "-o", merged, exits=0)
    command("merge", *runs.save(runs.job(total, "new"), tmp_path), "-o", merged, exits=0)
    assert json.loads(merged.read_text().splitlines()[0])["job"] == "new"


@pytest.mark.parametrize(
    "flag",
    ["--collect-only", "--co", "--fixtures", "--fixtures-per-test", "--setup-plan", "@flags"],
)
def test_collecting_leaves_the_results_alone(suite, flag):
    suite.write("pytest.ini", "[pytest]\naddopts = -p devmatrix --dm-results r.jsonl")
    suite.write("flags", "--co")
    suite.tests(TEST)
    results = suite.path / "r.jsonl"
    assert suite.pytester.runpytest(flag).ret == 0
    assert not results.exists()
    suite.pytester.runpytest()
    before = results.read_text()
    assert suite.pytester.runpytest(flag).ret == 0
    assert results.read_text() == before != ""


@pytest.mark.skipif(sys.platform == "win32", reason="it needs flock and fork")
def test_a_live_run_keeps_its_file_and_a_dead_one_does_not(suite, run, command):
    suite.tests(TEST)
    suite.tests(
        """
        def test_slow():
            if os.fork() == 0:
                open("ready", "w").close()
            while not os.path.exists("stop"):
                time.sleep(0.01)
            os._exit(0)
        """,
        "slow.py",
    )
    other, results = run("other.jsonl"), suite.path / "r.jsonl"
    flags = ["-p", "devmatrix", "--dm-device=numpy", "--dm-results=r.jsonl"]
    with subprocess.Popen([sys.executable, "-m", "pytest", *flags, "slow.py"]) as live:
        try:
            while not (suite.path / "ready").exists() and live.poll() is None:
                time.sleep(0.01)
            before = results.read_text()
            second = suite.pytester.runpytest(*flags)
            assert second.ret == 4
            assert "another run is writing its results" in second.stderr.str()
            command("merge", other, "-o", results, exits=4)
            assert results.read_text() == before != ""
            live.kill()
            live.wait()
            # The process that it forked is still there.
            command("merge", run("r.jsonl"), exits=0)
        finally:
            (suite.path / "stop").touch()


def test_a_line_that_is_too_long_is_refused_with_the_limit(tmp_path, command, monkeypatch):
    monkeypatch.setattr(json_files, "LONGEST_LINE", 3 * 2**20)
    [file] = runs.save(runs.job(1, ids=["t.py::a"]), tmp_path)
    header, cell, end = (tmp_path / file).read_text().splitlines()
    for padding, status in ((2 * 2**20, 0), (3 * 2**20, 4)):
        (tmp_path / file).write_text(f"{header}\n{cell}{' ' * padding}\n{end}{' ' * 2**21}\n")
        said = command("merge", file, exits=status)
    assert f"{file}:2: " in said
    assert "a line may have at most 256 MiB" in said


def test_a_run_writes_no_line_that_could_not_be_read(suite, monkeypatch):
    monkeypatch.setattr("pytest_devmatrix.results.writer.LONGEST_LINE", 10_000)
    suite.tests("@pytest.mark.parametrize('n', range(1000))\ndef test_x(n): pass")
    suite.run().assert_refused("the list of its tests takes", "at most 256 MiB")
