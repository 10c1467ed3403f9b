"""Shards that pytest really ran, then merged."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from pytest_devmatrix import cli, results

SUITE = """
import pytest

@pytest.mark.devmatrix(dtype=["float32", "float64"])
@pytest.mark.parametrize("word", list({"ant", "bee", "cat", "dog"}))
def test_marked(device, dtype, word):
    pass

def test_plain():
    pass
"""


@pytest.fixture
def shard(pytester):
    pytester.makeini("[pytest]")
    pytester.makepyfile(test_a=SUITE, test_b=SUITE)

    def shard(spec, *args, file=None, device="numpy", exits=0, run=pytester.runpytest_inprocess):
        file = file or f"{spec.replace('/', '-of-')}.jsonl"
        flags = [f"--dm-device={device}", f"--dm-shard={spec}", f"--dm-results={file}"]
        result = run("-p", "devmatrix", *flags, *args)
        assert result.ret == exits
        return file

    return shard


@pytest.fixture
def merge(capsys):
    def merge(*args, exits):
        capsys.readouterr()
        status = cli.main(["merge", *args])
        out, err = capsys.readouterr()
        assert status == exits, out + err
        return out + err

    return merge


def planned(file):
    return results.read(file)[0].header.planned


def test_shards_agree_under_random_order_and_any_hash_seed(pytester, shard, merge, monkeypatch):
    pytest.importorskip("pytest_randomly")
    timed = {"test_a.py::test_plain": 3.0, "test_b.py::test_marked[numpy-cpu-float32-ant]": 1.0}
    Path("durations").write_text(json.dumps(timed))
    files = []
    for k in (1, 2, 3):
        monkeypatch.setenv("PYTHONHASHSEED", str(k))
        shuffle = ["-p", "randomly", f"--randomly-seed={k}", "--dm-timings=durations"]
        files.append(shard(f"{k}/3", *shuffle, run=pytester.runpytest_subprocess))
    assert "3 shards, 18 passed" in merge(*files, exits=0)
    in_order = shard("1/3", "--dm-timings=durations", file="in-order.jsonl")
    assert planned(in_order) != planned(files[0])
    assert sorted(planned(in_order)) == sorted(planned(files[0]))


def test_the_timings_of_one_run_keep_a_slow_fixture_on_one_shard_in_the_next(
    pytester, shard, merge
):
    slow = (
        SUITE
        + "import time\n@pytest.fixture(scope='module', autouse=True)\ndef slow(): time.sleep(0.3)"
    )
    pytester.makepyfile(test_a=slow, test_b=slow)

    def modules(files):
        return sorted(len({id.partition("::")[0] for id in planned(file)}) for file in files)

    first = [shard("1/2"), shard("2/2")]
    assert modules(first) == [2, 2]
    merge(*first, "--timings", "t.json", exits=0)
    second = [shard(spec, "--dm-timings=t.json") for spec in ("1/2", "2/2")]
    assert modules(second) == [1, 1]
    merge(*second, exits=0)


def test_more_shards_than_tests_still_make_a_whole_run(shard, merge):
    files = [shard(f"{k}/3", "-k", "plain") for k in (1, 2, 3)]
    assert "3 shards, 2 passed" in merge(*files, exits=0)
    assert "shard 2/3 is missing" in merge(files[0], files[2], exits=1)


def test_a_killed_shard_is_named_with_its_cell_until_it_is_run_again(
    pytester, shard, merge, monkeypatch
):
    pytester.makeconftest(
        "import os\ndef pytest_runtest_call(item):\n    if os.environ.get('DIE'): os._exit(9)"
    )
    first = shard("1/2")
    with monkeypatch.context() as patch:
        patch.setenv("DIE", "1")
        killed = shard("2/2", file="killed.jsonl", exits=9, run=pytester.runpytest_subprocess)
    with Path(killed).open("a") as file:
        file.write('{"kind": "cell", "id": "tes')
    out = merge(first, killed, exits=1)
    assert "shard 2/2 (killed.jsonl): the run is unfinished" in out
    assert f"it ran 1 test:\n  {planned(killed)[0]}" in out
    assert "killed.jsonl is an earlier attempt" in merge(first, shard("2/2"), killed, exits=0)


def test_a_run_stopped_by_its_first_failure_is_not_whole(pytester, shard, merge):
    pytester.makepyfile(test_0="def test_bad(): assert 1 == 2")
    out = merge(shard("1/1", "-x", exits=1), exits=1)
    assert "18 tests never ran" in out
    assert "1 test failed:\n  test_0.py::test_bad (failed)" in out


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_shards_of_different_commits_are_refused_though_their_tests_are_the_same(shard, merge):
    subprocess.run(["git", "init", "-q"], check=True)
    files = []
    for spec in ("1/2", "2/2"):
        settings = [
            "-c",
            "user.name=t",
            "-c",
            "user.email=t@example.org",
            "-c",
            "commit.gpgsign=false",
        ]
        subprocess.run(["git", *settings, "commit", "-q", "--allow-empty", "-m", spec], check=True)
        files.append(shard(spec))
    assert "its shards ran different git commits" in merge(*files, exits=1)


def test_shards_of_a_suite_that_changed_disagree_on_the_split(pytester, shard, merge):
    first = shard("1/2")
    pytester.makepyfile(test_c="def test_new(): pass")
    assert "its shards disagree on the split" in merge(first, shard("2/2"), exits=1)


def test_a_gpu_job_that_ran_nothing_on_its_gpu_fails(pytester, shard, merge):
    pytester.makeconftest(
        """
        from pytest_devmatrix import Backend

        class Card(Backend):
            name = "card"
            def probe(self):
                return [{"platform": "npu", "version": "1.0"}]

        def pytest_devmatrix_backends():
            return [Card()]
        """
    )
    rule = "{id: off, when: {device: card-npu}, status: skip, reason: switched off}"
    pytester.makefile(".yaml", devmatrix=f"devmatrix: 1\nrules: [{rule}]")
    out = merge(shard("1/1", device="numpy,card-npu"), exits=1)
    assert "the required device card-npu (--dm-device card-npu) ran no cell" in out
    assert "skipped on every device" not in out


def test_an_assumed_run_is_refused(pytester, shard, merge):
    pytester.runpytest_inprocess("-p", "devmatrix", "--dm-assume=mi300", "--dm-results=a.jsonl")
    assert "written under --dm-assume mi300" in merge("a.jsonl", exits=4)
