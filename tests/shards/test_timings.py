import json
import re
from pathlib import Path

import pytest
from support.runs import job, read_timings, with_cells

from pytest_devmatrix.core.errors import BadInputError
from pytest_devmatrix.core.status import Outcome
from pytest_devmatrix.shards import NO_TIMINGS, Timings, timings

# Frozen: files like this one are in users' caches, and every later release must open them.
SAMPLE = Path(__file__).parent / "samples" / "timings-format-1.json"
MI300 = Timings(
    {"tests/test_io.py::test_read": 3.0, "tests/test_pool.py::test_max[cupy-rocm-float16]": 0.25},
    {"tests/test_pool.py": 2.0},
)


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "t.json").write_bytes(text.encode(encoding))
        return read_timings(tmp_path / "t.json", "mi300")

    return read


def test_a_job_gets_its_own_timings_from_a_file_of_format_1():
    assert read_timings(SAMPLE, "mi300") == MI300
    assert timings.to_text(timings.read_jobs(SAMPLE)) == SAMPLE.read_text()


@pytest.mark.parametrize("name", ["t4", None])
def test_a_job_with_none_borrows_the_mean_of_the_others(name):
    borrowed = read_timings(SAMPLE, name)
    assert len(borrowed.tests) == 3
    assert borrowed.tests["tests/test_io.py::test_read"] == 2.0
    assert borrowed.setups == {"tests/test_pool.py": 1.5}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(read, encoding):
    assert read(SAMPLE.read_text().replace("\n", "\r\n"), encoding) == MI300


@pytest.mark.parametrize(
    "text", ['{"a.py::t": 2, "a.py::u": 0.5}', '[["a.py::t", 2], ["a.py::u", 0.5]]']
)
def test_both_forms_of_pytest_splits_file_are_read(read, text):
    assert read(text) == Timings({"a.py::t": 2.0, "a.py::u": 0.5})


@pytest.mark.parametrize("text", ["{}", '{"kind": "timings", "format": 1, "jobs": {}}'])
def test_a_file_may_list_nothing(read, text):
    assert read(text) == NO_TIMINGS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "t.json: the timings file is empty"),
        (SAMPLE.read_text()[:100], "t.json:7:"),
        (
            '{"kind": "run", "format": 1}\n{"kind": "end"}\n',
            "t.json:2:1: damaged, or not a timings",
        ),
        ('{"kind": "timings", "format": 2}', "timings format 2 is newer"),
        ('{"kind": "timings", "format": 1}', "missing required field 'jobs'"),
        (
            '{"kind": "timings", "format": 1, "jobs": {"a": []}}',
            "'jobs': expected 'object', got 'array'",
        ),
        ('{"version": 3}', "'version' is not the id of a test"),
        ('{"a.py::t": "slow"}', "'a.py::t' must be a number of seconds"),
        ('{"a.py::t": NaN}', "'a.py::t' must be a number of seconds"),
        ('{"a.py::t": 1e999}', "'a.py::t' must be a number of seconds"),
        ('{"a.py::t": true}', "'a.py::t' must be a number of seconds"),
        ("[1, 2]", "not a JSON object"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=range(13),
)
def test_a_bad_file_gets_its_cause(read, text, message):
    with pytest.raises(BadInputError, match=re.escape(message)):
        read(text)


def test_a_missing_file_is_an_error(tmp_path):
    with pytest.raises(BadInputError, match="no such timings file"):
        read_timings(tmp_path / "gone.json", None)


def test_a_set_up_is_summed_within_a_shard_but_not_across_shards():
    one, two, three = job(3)
    runs = [
        with_cells(one, 2, setups={"a.py": 1.5}),
        with_cells(two, 1, setups={"a.py": 1.5}),
        three,
    ]
    assert timings.measure(runs, {})["mi300"].setups == {"a.py": 3.0}


@pytest.mark.parametrize("outcome", [Outcome.NOT_RUN, Outcome.CRASHED])
def test_a_cell_that_did_not_finish_gives_no_timing(outcome):
    [run] = job(1)
    measured = timings.measure([with_cells(run, 1, outcome=outcome)], {})
    assert set(measured["mi300"].tests) == set(run.header.planned[1:])


def test_timings_are_written_sorted_and_rounded():
    text = timings.to_text({"z": Timings({"b::t": 1 / 3, "a::t": 2.0}), "y": NO_TIMINGS})
    jobs = json.loads(text)["jobs"]
    assert list(jobs) == ["y", "z"]
    assert list(jobs["z"]["tests"].items()) == [("a::t", 2.0), ("b::t", 0.3333)]


@pytest.mark.parametrize(
    "data",
    [
        {"a.py::t": -1.5},
        {"kind": "timings", "format": 1, "jobs": {"j": {"tests": {}, "setups": {"a.py": -1.5}}}},
    ],
)
def test_a_negative_timing_is_refused(read, data):
    with pytest.raises(BadInputError, match=r"seconds from 0 up, not -1\.5"):
        read(json.dumps(data))
