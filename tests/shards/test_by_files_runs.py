"""Real runs under ``--dm-split files``, and what ``merge`` makes of them."""

import json
from pathlib import Path

import pytest

from pytest_devmatrix import cli, results

MODULE = """
import os, pathlib, pytest
with open(pathlib.Path(__file__).with_name("imported"), "a") as log:
    print(__name__, file=log)

@pytest.mark.parametrize("n", range(int(os.environ.get("COUNT", {count}))))
def test(n): pass
"""
COUNTS = {"big": 12, "a": 3, "b": 3}
EVERY_TEST = [f"test_{name}.py::test[{n}]" for name in COUNTS for n in range(COUNTS[name])]


@pytest.fixture
def shard(pytester):
    pytester.makeini("[pytest]\ndevmatrix_split = files\ndevmatrix_timings = durations")
    pytester.makepyfile(**{f"test_{name}": MODULE.format(count=n) for name, n in COUNTS.items()})
    Path("durations").write_text(json.dumps(dict.fromkeys(EVERY_TEST, 1.0)))

    def shard(index, *args, file=None, exits=0, run=pytester.runpytest_inprocess):
        Path("imported").write_text("")
        file = file or f"{index}.jsonl"
        flags = ["--dm-device=numpy", f"--dm-shard={index}/3", f"--dm-results={file}"]
        assert run("-p", "devmatrix", *flags, *args).ret == exits
        return file

    return shard


@pytest.fixture
def command(capsys):
    def command(*args, exits):
        capsys.readouterr()
        status = cli.main(args)
        out, err = capsys.readouterr()
        assert status == exits, out + err
        return out + err

    return command


def planned(*files):
    return sorted(id for file in files for id in results.read(file)[0].header.planned)


def test_a_shard_imports_only_its_own_files_and_the_shards_add_up(pytester, shard, command):
    pytester.makepyfile(test_untimed=MODULE.format(count=1))
    files, imported = [], []
    for index in (1, 2, 3):
        files.append(shard(index))
        imported += Path("imported").read_text().split()
    assert sorted(imported) == ["test_a", "test_b", "test_big", "test_big", "test_untimed"]
    assert planned(*files) == sorted([*EVERY_TEST, "test_untimed.py::test[0]"])
    assert "OK: every test ran exactly once" in command("merge", *files, "-o", "all", exits=0)
    assert "OK" in command("merge", "all", shard(2, file="retry.jsonl"), exits=0)


def test_workers_take_the_same_shard(pytester, shard):
    with_workers = shard(
        1, "-p", "xdist", "-n2", file="n2.jsonl", run=pytester.runpytest_subprocess
    )
    assert planned(with_workers) == planned(shard(1))
    assert results.read(with_workers)[0].header.files == results.read("1.jsonl")[0].header.files


def test_a_missing_shards_files_are_named(shard, command):
    said = command("merge", shard(1), shard(2), exits=1)
    assert "shard 3/3 is missing, so tests in 2 files never ran" in said and "test_a.py" in said
    lost = set(EVERY_TEST) - set(planned(shard(3), "1.jsonl"))
    said = command("merge", "1.jsonl", "3.jsonl", exits=1)
    assert lost and all(id in said for id in lost)


def test_a_file_that_its_own_shard_did_not_see_is_named(shard, command):
    said = command("merge", shard(1), shard(2), shard(3, "--ignore=test_b.py"), exits=1)
    assert "test_b.py: not seen by shard 3/3" in said
    assert "no shard collected 1 file" in said


def test_tests_that_the_sharers_of_a_file_disagree_on_are_named(shard, command, monkeypatch):
    files = [shard(1), shard(3)]
    monkeypatch.setenv("COUNT", "4")
    said = command("merge", *files, shard(2), exits=1)
    lost = set(EVERY_TEST) - set(planned(*files, "2.jsonl"))
    assert "belonged to no shard" in said and lost and all(id in said for id in lost)


@pytest.mark.parametrize("args", [["-k", "test_a"], ["--deselect=test_b.py"], ["--dm-split=tests"]])
def test_a_shard_with_another_selection_or_split_is_found(shard, command, args):
    assert "disagree on the split" in command("merge", shard(1), shard(2), shard(3, *args), exits=1)


def test_a_rerun_that_found_fewer_tests_is_no_retry(shard, command, monkeypatch):
    files = [shard(index) for index in (1, 2, 3)]
    monkeypatch.setenv("COUNT", "1")
    assert "ran twice" in command("merge", *files, shard(3, file="again.jsonl"), exits=1)


def test_if_no_shard_selected_a_test_merge_says_so(shard, command):
    files = [shard(index, "-k", "nothing") for index in (1, 2, 3)]
    assert "no test was selected in any shard" in command("merge", *files, exits=1)


def test_tests_that_the_command_line_names_run_once(shard, command):
    files = [shard(index, "test_a.py::test", "test_b.py") for index in (1, 2, 3)]
    assert planned(*files) == sorted(id for id in EVERY_TEST if "big" not in id)
    command("merge", *files, exits=0)


def test_the_plan_is_for_the_split_that_the_runners_make(pytester, shard, command):
    pytester.makeini("[pytest]\ndevmatrix_timings = durations")
    arguments = ["--profile", "h100", "--minutes", "0.1", "--", "--dm-split", "files"]
    said = command("plan", *arguments, exits=0)
    assert "3 shards, the slowest 0.1 min" in said and "--dm-split files" in said


def test_the_plan_counts_a_deselected_file_as_the_runners_do(shard, command):
    selection = ["-k", "not big"]
    assert [len(planned(shard(index, *selection))) for index in (1, 2, 3)] == [0, 0, 6]
    said = command("plan", "--profile", "h100", "--minutes", "0.04", "--", *selection, exits=0)
    assert "; 3 shards" not in said and "cannot fit in 0.04 min: a split by files needs" in said


@pytest.mark.parametrize("flag", ["--ignore=test_big.py", "--ignore-glob=*_bi?.py"])
def test_an_ignored_file_keeps_no_shard_idle(shard, flag):
    assert [len(planned(shard(index, flag))) for index in (1, 2, 3)] == [2, 2, 2]


def test_named_tests_of_several_files_are_spread_evenly(shard):
    named = [f"test_{name}.py::test[0]" for name in COUNTS]
    assert [len(planned(shard(index, *named))) for index in (1, 2, 3)] == [1, 1, 1]


@pytest.mark.parametrize("split", ["files", "tests"])
@pytest.mark.parametrize("recorded", ["test_a.py", "env/site-packages/pkg/sub/test_a.py"])
def test_pytest_splits_ids_of_an_installed_package_are_known(pytester, command, recorded, split):
    for package in ("pkg", "pkg/sub"):
        pytester.mkpydir(package)
    pytester.makepyfile(**{"pkg/sub/test_a": MODULE.format(count=2)})
    pytester.syspathinsert()
    Path("durations").write_text(json.dumps({f"{recorded}::test[{n}]": 60 for n in range(2)}))
    suite = ["--pyargs", "pkg.sub", f"--dm-split={split}"]
    flags = ["-p", "devmatrix", "--dm-device=numpy", "--dm-shard=1/2", "--dm-timings=durations"]
    result = pytester.runpytest_inprocess(*flags, *suite)
    assert "100% timed, predicted 60.0 s" in result.stdout.str()
    if split == "files":
        plan = ["plan", "--profile=h100", "--minutes=1", "--timings=durations", "--", *suite]
        assert "(100% timed), 2.0 min in all; 2 shards" in command(*plan, exits=0)


def test_files_of_one_name_in_two_packages_each_get_their_own_timings(pytester):
    for package in ("pkg", "pkg/one", "pkg/two"):
        pytester.mkpydir(package)
    pytester.makepyfile(
        **{
            "pkg/one/test_a": "def test_slow(): pass",
            "pkg/two/test_a": "def test_b(): pass\ndef test_c(): pass",
        }
    )
    pytester.syspathinsert()
    times = {"test_a.py::test_slow": 2, "test_a.py::test_b": 1, "test_a.py::test_c": 1}
    Path("durations").write_text(json.dumps(times))
    flags = ["-p", "devmatrix", "--dm-device=numpy", "--dm-shard=1/4", "--dm-timings=durations"]
    suite = ["--pyargs", "pkg.one", "pkg.two", "--dm-split=files", "--dm-results=1.jsonl"]
    assert pytester.runpytest_inprocess(*flags, *suite).ret == 0
    files = results.read("1.jsonl")[0].header.files
    assert files["pkg/one/test_a.py"] == (1,) and 1 not in files["pkg/two/test_a.py"]


def test_an_unknown_split_is_refused(pytester):
    result = pytester.runpytest_inprocess("-p", "devmatrix", "--dm-split=file")
    assert result.ret == 4 and "did you mean 'files'" in result.stderr.str()
