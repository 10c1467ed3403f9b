from itertools import combinations

import pytest

from pytest_devmatrix.core.errors import BadInputError
from pytest_devmatrix.results import Shard
from pytest_devmatrix.shards import parse_shard


def slurm(task, low, high, step, count):
    values = {"ID": task, "MIN": low, "MAX": high, "STEP": step, "COUNT": count}
    return {f"SLURM_ARRAY_TASK_{name}": str(value) for name, value in values.items()}


GITLAB = {"CI_NODE_INDEX": "2", "CI_NODE_TOTAL": "4"}
BAZEL = {"TEST_SHARD_INDEX": "1", "TEST_TOTAL_SHARDS": "4"}


def test_a_shard_given_outright_ignores_the_environment():
    assert parse_shard(" 3 / 8 ", GITLAB) == (Shard(3, 8), None)


@pytest.mark.parametrize(
    "text", ["", "2", "0/4", "5/4", "1/0", "-1/4", "a/b", "1/2/3", "1/9999999"]
)
def test_a_bad_shard_is_refused(text):
    with pytest.raises(BadInputError, match=r"--dm-shard .*(K/N|must be from 1)"):
        parse_shard(text, {})


@pytest.mark.parametrize(
    ("system", "environ"),
    [
        ("GitLab", GITLAB),
        ("CircleCI", {"CIRCLE_NODE_INDEX": "1", "CIRCLE_NODE_TOTAL": "4"}),
        ("Buildkite", {"BUILDKITE_PARALLEL_JOB": "1", "BUILDKITE_PARALLEL_JOB_COUNT": "4"}),
        ("Azure", {"SYSTEM_JOBPOSITIONINPHASE": "2", "SYSTEM_TOTALJOBSINPHASE": "4"}),
        ("Bazel", BAZEL),
        ("Slurm", slurm(1, 0, 3, 1, 4)),
        ("Slurm", slurm(2, 1, 4, 1, 4)),
        ("Slurm", slurm(3, 1, 7, 2, 4)),
        # For a list such as 1,3,5,7 Slurm gives the step as 1.
        ("Slurm", slurm(3, 1, 7, 1, 4)),
        ("Slurm", {**slurm(1, 0, 3, 1, 4), "CI_NODE_TOTAL": "1"}),
    ],
)
def test_auto_finds_the_second_of_four_and_says_how(system, environ):
    shard, source = parse_shard("auto", environ)
    assert shard == Shard(2, 4)
    assert source.startswith(system)
    assert next(iter(environ)) in source


@pytest.mark.parametrize(
    ("system", "environ"),
    [
        ("GitLab", {"CI_NODE_TOTAL": "1"}),
        ("Bazel", {"TEST_TARGET": "//kernels:test", "TEST_SRCDIR": "/runfiles"}),
        ("Slurm", {"SLURM_JOB_ID": "36"}),
        ("Buildkite", {"BUILDKITE_JOB_ID": "e44f"}),
    ],
)
def test_a_job_that_is_not_parallel_is_the_only_shard(system, environ):
    shard, source = parse_shard("auto", environ)
    assert shard == Shard(1, 1) and source.startswith(system)
    assert parse_shard("auto", environ | GITLAB)[0] == Shard(2, 4)


def shards_of_array(tasks):
    """What each task of ``sbatch --array=a,b,c`` runs; ``None`` for one that is refused."""
    for task in tasks:
        try:
            yield parse_shard("auto", slurm(task, min(tasks), max(tasks), 1, len(tasks)))[0]
        except BadInputError:
            yield None


def test_a_slurm_array_runs_every_shard_once_or_has_a_task_that_fails():
    accepted = set()
    for tasks in (each for count in range(1, 9) for each in combinations(range(8), count)):
        shards = list(shards_of_array(tasks))
        ran = [shard for shard in shards if shard is not None]
        assert len(set(ran)) == len(ran)
        if ran == shards:
            assert shards == [Shard(n + 1, len(tasks)) for n in range(len(tasks))]
            accepted.add(tasks)
    assert {(1, 3, 5), (0, 1, 2), (1, 2, 3), (0,)} <= accepted


@pytest.mark.parametrize("tasks", [(3, 4), (2,), (2, 4, 6), (5, 6, 7)])
def test_no_task_of_a_resubmitted_slurm_array_takes_another_tasks_shard(tasks):
    assert set(shards_of_array(tasks)) == {None}
    with pytest.raises(BadInputError, match=r"resubmitted.*\$SLURM_ARRAY_TASK_ID/N"):
        parse_shard("auto", slurm(tasks[0], tasks[0], tasks[-1], 1, len(tasks)))


def test_a_slurm_task_says_which_array_it_took_for_the_whole_run():
    assert "tasks 1 to 5 as the whole run" in parse_shard("auto", slurm(3, 1, 5, 1, 3))[1]


def test_a_variant_of_an_azure_matrix_is_no_shard():
    azure = {"SYSTEM_JOBPOSITIONINPHASE": "2", "SYSTEM_TOTALJOBSINPHASE": "4"}
    kind = "SYSTEM_PARALLELEXECUTIONTYPE"
    assert parse_shard("auto", {**azure, kind: "MultiMachine"})[0] == Shard(2, 4)
    with pytest.raises(BadInputError, match="a variant of strategy: matrix"):
        parse_shard("auto", {**azure, kind: "MultiConfiguration"})


def test_bazel_is_told_that_sharding_is_obeyed(tmp_path):
    status = tmp_path / "status"
    parse_shard("auto", {**BAZEL, "TEST_SHARD_STATUS_FILE": str(status)})
    assert status.exists()
    with pytest.raises(BadInputError, match="cannot touch TEST_SHARD_STATUS_FILE"):
        parse_shard("auto", {**BAZEL, "TEST_SHARD_STATUS_FILE": str(status / "below")})


@pytest.mark.parametrize(
    ("environ", "message"),
    [
        ({}, "none of these is set: .*CI_NODE_INDEX"),
        ({"CI_NODE_INDEX": "", "CI_NODE_TOTAL": ""}, "none of these is set"),
        ({"CI_NODE_TOTAL": "4"}, "CI_NODE_INDEX is not set"),
        ({"CIRCLE_NODE_INDEX": "0"}, "CIRCLE_NODE_TOTAL is not set"),
        ({**GITLAB, "CI_NODE_INDEX": "two"}, "'two', not a whole number"),
        ({**GITLAB, "CI_NODE_INDEX": "0"}, "out of range"),
        ({**BAZEL, "TEST_SHARD_INDEX": "4"}, "out of range"),
        (slurm(4, 1, 9, 1, 3), "evenly spaced"),
        (slurm(2, 1, 7, 2, 4), "evenly spaced"),
        ({**GITLAB, **slurm(0, 0, 7, 1, 8)}, "Slurm .* says 1/8 and GitLab .* says 2/4"),
    ],
)
def test_auto_never_guesses(environ, message):
    with pytest.raises(BadInputError, match=message):
        parse_shard("auto", environ)


def test_a_variant_of_a_gitlab_matrix_is_no_shard():
    gitlab = {"CI_NODE_INDEX": "2", "CI_NODE_TOTAL": "4"}
    assert parse_shard("auto", {**gitlab, "CI_JOB_NAME": "test [gpu] 2/4"})[0] == Shard(2, 4)
    variant = {**gitlab, "CI_JOB_NAME": "test: [cuda, 3.12]"}
    with pytest.raises(BadInputError, match="a variant of parallel:matrix"):
        parse_shard("auto", variant)
    bazel = {"TEST_SHARD_INDEX": "0", "TEST_TOTAL_SHARDS": "3"}
    assert parse_shard("auto", {**variant, **bazel})[0] == Shard(1, 3)


def test_a_shard_of_another_plugins_shard_is_refused(pytester):
    pytester.makeconftest("def pytest_addoption(parser): parser.addoption('--splits', type=int)")
    pytester.makepyfile("def test_it(): pass")
    result = pytester.runpytest_inprocess("-p", "devmatrix", "--dm-shard=1/2", "--splits=2")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines(["*a shard of a shard*"])
