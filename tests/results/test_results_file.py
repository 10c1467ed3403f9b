import gzip
import json
import math
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support.runs import job, to_text

from pytest_devmatrix import results
from pytest_devmatrix.core.errors import BadInputError
from pytest_devmatrix.core.status import Outcome, Status
from pytest_devmatrix.results import (
    Ask,
    CellRecord,
    EndRecord,
    Failure,
    FailureKind,
    ModuleRecord,
    RuleRecord,
    Shard,
)
from pytest_devmatrix.results.codec import decode
from pytest_devmatrix.results.reader import read_masked
from pytest_devmatrix.results.records import Start
from pytest_devmatrix.results.writer import line_of

# Frozen: files like this one are in users' caches, and every later release must open them.
SAMPLE = Path(__file__).parent / "samples" / "format-1.jsonl"
TEXT = SAMPLE.read_text()
LINES = TEXT.splitlines()


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "r.jsonl"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return results.read(path)

    return read


def changed(number, **keys):
    lines = list(LINES)
    lines[number - 1] = json.dumps({**json.loads(lines[number - 1]), **keys})
    return "\n".join(lines) + "\n"


def test_a_file_of_format_1_gives_every_field():
    [run] = results.read(SAMPLE)
    header = run.header
    assert (header.job, header.shard, header.fingerprint) == (
        "mi300",
        Shard(2, 3),
        "0cd3b62f17a37c0c",
    )
    assert (header.selected, header.commit, header.required) == (9, "3f2c9d1e", ("gpu",))
    assert (header.cases, header.seed, header.assumed) == ("full", 7, None)
    [device] = header.devices
    assert (device.name, device.facts["count"], device.modes) == ("cupy-rocm", 2, {"eager"})
    assert header.rules[1] == RuleRecord("loose", "sums in float16", "devmatrix.yaml:9", None, 4.0)
    ask = Ask("require", Status.UNSUPPORTED, ("pool-5d",), "pool_5d", {"ndim": 5})
    assert run.modules == (ModuleRecord("tests/test_5d.py", Outcome.SKIPPED, "pool-5d", (ask,)),)
    assert tuple(cell.id for cell in run.cells) == header.planned
    assert run.cells[1] == CellRecord(
        "tests/test_pool.py::test_max[cupy-rocm-float16-4]",
        "cupy-rocm",
        Outcome.FAILED,
        rules=("loose",),
        axes={"op": "max_pool", "dtype": "float16", "ndim": 4},
        seconds=0.25,
        setups={"tests/test_pool.py": 1.5},
        failure=Failure(FailureKind.ASSERTION, "3 values differ", "AssertionError"),
        bound_used=math.inf,
    )
    last = run.cells[2]
    assert (last.marked, last.stale, last.markers) == (False, True, ("slow",))
    assert last.params == {"name": "café", "shape": [2, 3]}
    assert (run.unfinished, run.end) == ((), EndRecord(1, 3.5))


def test_the_writer_gives_those_lines_and_flushes_each(tmp_path):
    [run] = results.read(SAMPLE)
    path = tmp_path / "new" / "folder" / "r.jsonl"
    writer = results.Writer(path)
    records = [run.header, *run.modules]
    for cell in run.cells:
        records += [Start(cell.id)] * cell.outcome.ran + [cell]
    for written, record in enumerate([*records, run.end], 1):
        writer.write(record)
        lines = path.read_text().splitlines()
        assert list(map(json.loads, lines)) == list(map(json.loads, LINES[:written]))
    writer.close()


def test_a_plain_cell_has_only_the_keys_that_every_cell_has():
    line = line_of(CellRecord("a.py::t", None, Outcome.PASSED))
    assert list(line) == "kind id device axes needs status rules outcome seconds".split()  # noqa: SIM905


def test_an_unsplit_run_has_a_null_shard():
    [run] = job(1)
    text = to_text([replace(run, header=replace(run.header, shard=None))])
    assert json.loads(text.splitlines()[0])["shard"] is None


AWKWARD = CellRecord(
    "a.py::t",
    "numpy-cpu",
    Outcome.FAILED,
    axes={"scale": np.float64(2), "status": Status.SKIP, "limit": math.inf},
    seconds=np.float64(0.5),
    setups={"a.py": math.nan},
    params={"x": (math.nan, {1: -math.inf}), "raw": "\udc80"},
    failure=Failure(FailureKind.EXCEPTION, "bad \udcff name\u2028next\nline"),
    reason="\ud800",
    bound_used=np.float64("nan"),
)


def test_awkward_values_are_strict_json():
    line = line_of(AWKWARD)
    cell = decode(json.loads(json.dumps(line, allow_nan=False)), CellRecord)
    assert cell.axes == {"scale": 2.0, "status": "skip", "limit": "inf"}
    assert cell.params == {"x": ["nan", {"1": "-inf"}], "raw": "\\udc80"}
    assert cell.failure.message == "bad \\udcff name\u2028next\nline"
    assert math.isnan(cell.bound_used)


def test_an_id_with_a_lone_surrogate_comes_back_unchanged(tmp_path):
    id = "caf\udce9.py::t"
    [run] = job(1, ids=[id])
    writer = results.Writer(tmp_path / "r.jsonl")
    writer.write(run.header)
    writer.write(run.cells[0])
    writer.close()
    [run] = results.read(tmp_path / "r.jsonl")
    assert (run.header.planned, run.cells[0].id) == ((id,), id)


@pytest.mark.parametrize("place", ["folder", "file/r.jsonl"])
def test_a_path_that_cannot_be_written_is_bad_input(tmp_path, place):
    (tmp_path / "folder").mkdir()
    (tmp_path / "file").touch()
    with pytest.raises(BadInputError, match="cannot write the results file"):
        results.Writer(tmp_path / place)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_bad_input():
    writer = results.Writer("/dev/full")
    with pytest.raises(BadInputError, match="No space left"):
        writer.write(Start("a.py::t"))
    writer.close()


def test_a_file_with_only_the_basic_keys_is_read(read):
    [run] = read(
        '{"kind": "run", "format": 1, "devices": [{"name": "numpy-cpu", "facts": {}}], "rules": [],'
        ' "job": null, "shard": null, "fingerprint": null, "planned": ["a.py::t"]}\n'
        '{"kind": "cell", "id": "a.py::t", "outcome": "passed"}\n{"kind": "end"}'
    )
    assert run.header.devices[0].platform == "cpu"
    assert run.cells == (CellRecord("a.py::t", None, Outcome.PASSED),)
    assert run.end == EndRecord(0, 0.0)


def test_unknown_keys_and_kinds_are_ignored(read):
    lines = [json.dumps({**json.loads(line), "later": {"x": [1]}}) for line in LINES]
    lines.insert(2, '{"kind": "power", "id": 5, "watts": 300}')
    lines.append('{"kind": "signature"}')
    assert to_text(read("\n".join(lines))) == to_text(results.read(SAMPLE))


@pytest.mark.parametrize(
    ("stored", "fields"),
    [
        ({"rules": None, "marked": None, "axes": {"op": None}}, {}),
        ({"params": {"n": 10**30, "x": None}}, {"params": {"n": 10**30, "x": None}}),
        ({"bound_used": math.inf}, {"bound_used": math.inf}),
        ({"bound_used": "-inf", "seconds": -2}, {"bound_used": -math.inf}),
        ({"reason": "caf\udce9"}, {"reason": "caf\udce9"}),
        ({"rerun": "pytest a.py --dm-catalogue=2 -x"}, {"rerun": "pytest a.py -x"}),
        ({"doubts": [{"sign": "later"}]}, {}),
        ({"failure": {"kind": "later"}}, {"failure": Failure(FailureKind.EXCEPTION, "")}),
    ],
)
def test_a_spelling_of_another_release_or_program_is_read(read, stored, fields):
    line = {"kind": "cell", "id": "a.py::t", "device": None, "outcome": "passed", **stored}
    [run] = read(f"{LINES[0]}\n{json.dumps(line)}")
    assert run.cells == (CellRecord("a.py::t", None, Outcome.PASSED, **fields),)


@pytest.mark.parametrize("spelling", ["s3cr3t/value", r"s3cr3t\/value", r"s3cr\u0033t/va\u006cue"])
def test_a_secret_is_masked_however_json_spells_it(tmp_path, monkeypatch, spelling):
    monkeypatch.setenv("API_TOKEN", "s3cr3t/value")
    (tmp_path / "r.jsonl").write_text(TEXT.replace("caf\\u00e9", spelling))
    [run], _ = read_masked(tmp_path / "r.jsonl")
    assert run.cells[2].params["name"] == "<$API_TOKEN>"
    assert "s3cr" not in "".join(run.lines)


RAW_UTF8 = "".join(json.dumps(json.loads(line), ensure_ascii=False) + "\n" for line in LINES)


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(RAW_UTF8.encode(), id="utf-8"),
        pytest.param(RAW_UTF8.encode("utf-8-sig"), id="bom"),
        pytest.param(RAW_UTF8.replace("\n", "\r\n").encode("utf-16"), id="powershell"),
        pytest.param(RAW_UTF8.encode("utf-16-be"), id="utf-16-without-bom"),
        pytest.param(TEXT.replace("\n", "\r"), id="cr"),
        pytest.param("\n" + TEXT.replace("\n", " \n\n"), id="blank-lines"),
        pytest.param(TEXT.rstrip(), id="no-final-newline"),
        pytest.param(TEXT + "\0" * 50, id="zero-padding"),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(read, content):
    assert to_text(read(content)) == to_text(results.read(SAMPLE))


def test_a_file_cut_anywhere_after_its_first_line_is_an_unfinished_run(read):
    data = RAW_UTF8.encode()
    start, accent = data.index(b"\n"), data.rindex("é".encode())
    for size in [*range(start, len(data) - 1, 7), accent + 1, len(data) - 2]:
        [run] = read(data[:size])
        whole_lines = data[: size + 1].split(b"\n")[:-1]
        assert run.end is None
        assert len(run.cells) == sum(line.startswith(b'{"kind": "cell"') for line in whole_lines)


@pytest.mark.parametrize("tail", ["", "\n", "\0" * 9], ids=["bare", "newline", "zeros"])
def test_a_killed_run_names_the_cell_that_it_died_in(read, tail):
    [run] = read("\n".join(LINES[:6]) + "\n" + LINES[6][:40] + tail)
    assert run.unfinished == ("tests/test_io.py::TestIO::test_read[café]",)


def test_files_joined_end_to_end_give_each_run(read):
    killed = "\n".join(LINES[:4]) + "\n"
    runs = read(killed.encode("utf-8-sig") + TEXT.encode("utf-8-sig"))
    assert [(len(run.cells), run.end is None) for run in runs] == [(1, True), (3, False)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "r.jsonl: the results file is empty"),
        ("\ufeff \n", "r.jsonl: the results file is empty"),
        ("<testsuites/>\n", "r.jsonl:1: not a results file"),
        ('{\n "a.py::t": 1.0\n}\n', "r.jsonl:1: not a results file"),
        ('{"$report_type": "SessionStart"}\n', "r.jsonl:1: not a results file"),
        ("[1, 2]\n", "r.jsonl:1: not a results file"),
        ("[" * 100_000, "r.jsonl:1: not a results file"),
        ("\n".join(LINES[1:]), "r.jsonl:1: not a results file"),
        (gzip.compress(TEXT.encode(), mtime=0), "r.jsonl:1: damaged, or not a results file"),
        (b"\x89PNG\r\n\x1a\n", "r.jsonl:1: damaged, or not a results file: byte 0x89"),
        (RAW_UTF8.encode().replace(b"3 values", b"\xff"), "r.jsonl:5: damaged, or not a"),
        (LINES[0][:200], "r.jsonl:1: the file ends inside its first line"),
        (TEXT.replace(LINES[2], LINES[2][:50]), "r.jsonl:3: damaged: bad JSON"),
        (TEXT.replace(LINES[-1], "Killed"), "r.jsonl:8: damaged: bad JSON"),
        (TEXT.replace("3.5}", "3.5,}"), "r.jsonl:8: damaged: bad JSON"),
        (TEXT + LINES[0][:50], "r.jsonl:9: damaged: bad JSON"),
        (TEXT + LINES[2], "r.jsonl:9: damaged: a line of kind 'cell' follows the end"),
        (TEXT.replace(LINES[2], "7"), "r.jsonl:3: damaged: each line must be an object"),
        (changed(1, format=2), "r.jsonl:1: results format 2 is newer than this release reads"),
        (changed(1, format="1"), "r.jsonl:1: damaged: 'format': expected 'int', got 'str'"),
        (changed(1, shard="0/3"), "r.jsonl:1: damaged: 'shard' must be \"K/N\""),
        (changed(1, planned=None), "r.jsonl:1: damaged: object missing required field 'planned'"),
        (changed(1, devices=[{"facts": {}}]), "r.jsonl:1: damaged: 'name' must be"),
        (changed(3, outcome="pased"), "r.jsonl:3: damaged: 'outcome': invalid enum value 'pased'"),
        (changed(3, seconds="1"), "r.jsonl:3: damaged: 'seconds': expected 'float', got 'str'"),
        (changed(3, seconds=None), "r.jsonl:3: damaged: 'seconds': expected 'float'"),
        (changed(3, seconds=math.nan), "r.jsonl:3: damaged: 'seconds' must be"),
        (changed(3, axes={"op": []}), "r.jsonl:3: damaged: 'axes': expected"),
    ],
    ids=lambda value: value[:50] if isinstance(value, str) and "r.jsonl" in value else "",
)
def test_a_bad_file_gets_its_place_and_cause(read, content, message):
    with pytest.raises(BadInputError, match=re.escape(message)):
        read(content)


def test_the_time_of_a_result_in_a_start_line_is_checked_too(read):
    def with_time(seconds):
        failed = {"id": "a.py::t", "device": None, "outcome": "failed", "seconds": seconds}
        return f"{LINES[0]}\n" + json.dumps({"kind": "start", "id": "a.py::t", "failed": failed})

    assert read(with_time(-2))[0].cells[0].seconds == 0
    with pytest.raises(BadInputError, match=":2: damaged: 'seconds' must be"):
        read(with_time(math.nan))


def test_a_missing_file_or_a_folder_is_bad_input(tmp_path):
    with pytest.raises(BadInputError, match="no such results file"):
        results.read(tmp_path / "gone")
    with pytest.raises(BadInputError, match="cannot read the results file"):
        results.read(tmp_path)


def test_a_value_of_any_wrong_type_under_any_key_is_refused_by_line(read):
    for number, line in enumerate(LINES, 1):
        for key, value in json.loads(line).items():
            for other in ([[1]], 1.5 if isinstance(value, str | list | dict) else "x"):
                if (key, other) != ("bound_used", 1.5):
                    with pytest.raises(BadInputError, match=f"r.jsonl:{number}: "):
                        read(changed(number, **{key: other}))
