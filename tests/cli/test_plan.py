import json
import shlex

import pytest

from pytest_devmatrix import cli
from pytest_devmatrix.shards import Timings, timings

MATRIX = """
devmatrix: 1
profiles:
  old: {device: cupy-rocm, rocm: "5.0", runner: [self-hosted, mi50]}
  new: {device: cupy-cuda, cuda: "13.0", runner: linux-h100}
  bare: {device: torch-mps}
  host: {device: numpy-cpu}
rules:
  - {id: no-complex, when: {platform: rocm, dtype: complex}, status: unsupported, reason: none}
"""
SUITE = """
import pytest

@pytest.mark.devmatrix(dtype=["float32", "complex64"])
@pytest.mark.parametrize("n", range(6))
def test_op(device, dtype, n):
    raise SystemExit("planning must run nothing")
"""


@pytest.fixture
def project(pytester):
    pytester.makeini("[pytest]")
    pytester.makefile(".yaml", devmatrix=MATRIX)
    return pytester


@pytest.fixture
def plan(project, capsys):
    def plan(arguments, exits=0):
        status = cli.main(["plan", *shlex.split(arguments)])
        out, err = capsys.readouterr()
        assert status == exits, err
        if exits:
            assert out == ""
            return err
        assert out.count("\n") == 1
        return json.loads(out)["include"], err

    return plan


def time(project, name="t.json", **jobs):
    text = timings.to_text({job: Timings(tests) for job, tests in jobs.items()})
    (project.path / name).write_text(text)


def module(name, count, seconds, device="cupy-cuda"):
    return {f"{name}::test_op[{device}-{n}]": seconds for n in range(count)}


def test_each_profile_gets_the_fewest_shards_for_the_cells_that_it_runs(project, plan):
    project.makepyfile(test_a=SUITE)
    project.makeconftest("print('noise')")
    time(project, new=module("test_a.py", 1, 30.0))
    entries, err = plan("--profile old new --minutes 3 --timings t.json")
    args = "--dm-job {} --dm-device {} --dm-shard {} --dm-timings t.json".format
    assert entries == [
        {
            "profile": "old",
            "runner": ["self-hosted", "mi50"],
            "args": args("old", "cupy-rocm", "1/1"),
        },
        {"profile": "new", "runner": "linux-h100", "args": args("new", "cupy-cuda", "1/2")},
        {"profile": "new", "runner": "linux-h100", "args": args("new", "cupy-cuda", "2/2")},
    ]
    assert "old: 12 tests (0% timed), 3.0 min in all; 1 shard, the slowest 3.0 min" in err


def test_arguments_select_here_and_reach_the_runners_quoted(project, plan):
    project.makepyfile(test_a=SUITE)
    project.makeconftest("def pytest_addoption(parser): parser.addoption('--note')")
    (project.path / "devmatrix.yaml").rename(project.path / "my matrix.yaml")
    passed = ["-k", "float32 and not 5", "--note=$(date); it's"]
    entries, err = plan(
        f"--profile bare --minutes 0.05 --matrix 'my matrix.yaml' -- {shlex.join(passed)}"
    )
    assert [shlex.split(entry["args"])[4:] for entry in entries] == [
        ["--dm-shard", shard, "--dm-matrix", "my matrix.yaml", *passed] for shard in ("1/2", "2/2")
    ]
    assert entries[0]["runner"] == "bare"
    assert "profile bare names no runner" in err
    assert "each test counts as one second" in err


def test_modules_that_need_the_gpus_library_are_sized_from_the_timings(project, plan):
    project.makepyfile(
        test_a="import no_such_library",
        test_b="import pytest; pytest.importorskip('no_such_library')",
        test_c="from pytest_devmatrix import require; require(dtype='complex64')",
        test_d="import no_such_library",
    )
    project.makeini("[pytest]\ndevmatrix_timings = t.json")
    time(project, old={id: 60.0 for name in "abc" for id in module(f"test_{name}.py", 2, 0)})
    entries, err = plan("--profile old --minutes 1")
    assert len(entries) == 4
    assert "--dm-timings" not in entries[0]["args"]
    assert "sized from timings: test_a.py, test_b.py\n" in err
    assert "warning: old: neither importable here nor timed" in err
    assert err.count("test_d.py") == 1


def test_a_suite_whose_conftest_needs_the_gpu_is_sized_from_one_jobs_timings(project, plan):
    project.makeconftest("import no_such_library")
    time(project, new=module("a.py", 6, 30.0), host=module("a.py", 6, 1.0, "numpy-cpu"))
    entries, _ = plan("--profile old --profile host --minutes 1 --timings t.json -- --its-own-flag")
    assert [entry["profile"] for entry in entries] == ["old"] * 3 + ["host"]
    assert entries[-1]["runner"] == "ubuntu-latest"
    assert "cannot be imported here, and no timings" in plan("--profile old --minutes 1", exits=4)


def test_a_plan_that_cannot_fit_says_why_and_keeps_to_the_services_limits(project, plan):
    project.makeconftest("import no_such_library")
    time(project, new=module("a.py", 150, 60.0), old=module("a.py", 150, 60.0))
    entries, err = plan("--profile new,old --minutes 1 --timings t.json")
    assert len(entries) == 256
    assert "warning: new cannot fit in 1 min: a matrix has at most 256 jobs" in err
    time(project, new=module("a.py", 300, 60.0), old=module("a.py", 1, 600.0))
    entries, err = plan("--profile new,old --minutes 1 --timings t.json")
    assert len(entries) == 201
    assert "warning: new cannot fit in 1 min: a job has at most 200 shards" in err
    assert "warning: old cannot fit in 1 min: a.py::test_op[cupy-cuda-0] alone takes 600.0 s" in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--minutes 1", "required: --profile"),
        ("--profile neew --minutes 1", "unknown profile 'neew'; did you mean 'new'?"),
        ("--profile new --minutes 0", "must be a number above 0"),
        ("--profile new --minutes nan", "must be a number above 0"),
        ("--profile new --minutes 5m", "must be a number above 0"),
        ("--profile new --minutes 1 --timings gone", "gone: no such timings file"),
        ("--profile new --minutes 1 --timings tox.ini", "tox.ini:1:2: damaged, or not a timings"),
        ("--profile new --minutes 1 --matrix gone.yaml", "gone.yaml"),
        ("--profile new --minutes 1 -- --dm-shard=1/2", "the plan chooses the shards"),
        ("--profile new --minutes 1 -- --lf", "--dm-shard cannot be used with --lf"),
        ("--profile new --minutes 1 -- --no-such-flag", "unrecognized arguments: --no-such-flag"),
        ("--profile new --minutes 1", "pytest selects no tests"),
    ],
)
def test_bad_input_gets_its_cause_and_no_plan(plan, arguments, message):
    assert message in plan(arguments, exits=4)


def test_a_secret_among_the_arguments_is_left_for_the_runners_shell(project, plan, monkeypatch):
    token = "hf_Zq81xKw0Lm3Tt7Rb"
    monkeypatch.setenv("API_TOKEN", token)
    project.makeconftest("def pytest_addoption(parser): parser.addoption('--login')")
    project.makepyfile("def test_it(): pass")
    (entry,), err = plan(f"--profile old --minutes 1 -- --login=me:{token}")
    assert token not in entry["args"] + err
    assert ' --login=me:"$API_TOKEN"' in entry["args"]
