from dataclasses import replace

import pytest
from support.runs import device, job, with_header

from pytest_devmatrix import results
from pytest_devmatrix.core.status import Outcome
from pytest_devmatrix.results import CellRecord, ModuleRecord, Shard
from pytest_devmatrix.results.attempts import attempts

[FIRST] = job(1)


def sources(runs):
    return [group[-1].source for group in attempts(runs)]


def test_the_attempt_that_started_last_counts_in_any_order_and_time_zone():
    retry = with_header(FIRST, "retry", started="2026-03-01T09:30:00.000000-01:00")
    assert sources([FIRST, retry]) == sources([retry, FIRST]) == ["retry"]


def test_without_times_the_attempt_given_last_counts():
    a, b = (with_header(FIRST, name, started="") for name in "ab")
    assert (sources([a, b]), sources([b, a])) == (["b"], ["a"])


def test_an_unsplit_run_is_the_only_shard_of_one():
    assert sources([FIRST, with_header(FIRST, "unsplit", shard=None)]) == ["unsplit"]


@pytest.mark.parametrize(
    "change",
    [
        {"job": "h100"},
        {"shard": Shard(1, 2)},
        {"fingerprint": "other"},
        {"devices": (device(arch="gfx90a"),)},
        {"assumed": "mi300"},
    ],
    ids=lambda change: next(iter(change)),
)
def test_runs_that_differ_are_not_attempts_at_one_shard(change):
    assert sources([FIRST, with_header(FIRST, "other", **change)]) == [FIRST.source, "other"]


def test_runs_without_a_fingerprint_are_told_apart_by_their_tests():
    a = with_header(FIRST, "a", fingerprint=None)
    assert sources([a, with_header(a, "b", planned=("x.py::t",))]) == ["a", "b"]


def run_of(on, modules=(), **outcomes):
    cells = []
    for name, outcome in outcomes.items():
        function, _, dtype = name.partition("_")
        cells.append(CellRecord(f"t.py::{function}[{on}-{dtype}]", on, Outcome(outcome)))
    skipped = tuple(ModuleRecord(id, Outcome.SKIPPED, "") for id in modules)
    return replace(FIRST, cells=tuple(cells), modules=skipped)


def test_skipped_everywhere_looks_across_devices_and_folds_whole_tests():
    rocm = run_of("cupy-rocm", lu_c64="skipped", lu_f16="skipped", lu_f32="passed", fft_a="skipped")
    cuda = run_of("cupy-cuda", lu_c64="passed", lu_f16="skipped", lu_f32="failed", fft_b="skipped")
    assert results.skipped_everywhere([rocm, cuda]) == ["t.py::fft", "t.py::lu[*-f16]"]


@pytest.mark.parametrize("id", ["t.py::lu", "t.py::lu[no-device]"])
def test_a_test_that_fits_no_device_of_one_job_may_run_in_another(id):
    unfit = replace(FIRST, cells=(CellRecord(id, None, Outcome.SKIPPED),))
    assert results.skipped_everywhere([unfit]) == ["t.py::lu"]
    assert results.skipped_everywhere([unfit, run_of("cupy-cuda", lu_f32="passed")]) == []


def test_a_module_counts_as_skipped_only_if_no_job_ran_it():
    runs = [run_of("numpy-cpu", ["t.py", "u.py"]), run_of("cupy-cuda", ["u.py"], lu_a="passed")]
    assert results.skipped_everywhere(runs) == ["u.py"]
