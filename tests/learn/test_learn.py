"""The rules that ``devmatrix learn`` proposes, judged by loading what it prints."""

import itertools
import random
from dataclasses import replace

import pytest
import yaml
from support.runs import device, to_text

from pytest_devmatrix.cli import main
from pytest_devmatrix.core.cell import Cell
from pytest_devmatrix.core.status import Outcome, Status
from pytest_devmatrix.matrix import load, loads
from pytest_devmatrix.matrix.writing.cover import describe
from pytest_devmatrix.results import (
    CellRecord,
    EndRecord,
    Failure,
    FailureKind,
    ModuleRecord,
    Run,
    RunRecord,
    Shard,
)

DEVICES = (device("torch-cpu", version="2.13.0"), device("jax-cpu", version="0.10.2"))
DTYPES = ("float16", "bfloat16", "float32", "float64", "complex64", "complex128")
WRONG = Failure(FailureKind.ASSERTION, "3 of 4 elements are off", "AssertionError")
REFUSED = Failure(FailureKind.EXCEPTION, "not implemented for 'Half'", "RuntimeError")
NO_PLAN = Failure(FailureKind.EXCEPTION, "cannot make a plan", "RuntimeError")


def record(name, failure=None, outcome=None, on="torch-cpu", **fields):
    outcome = outcome or (Outcome.FAILED if failure else Outcome.PASSED)
    cell_id = name if "::" in name else f"tests/test_it.py::{name}"
    return CellRecord(cell_id, on, outcome, failure=failure, **{"marked": False, **fields})


def grid(failure_of):
    """Marked cells; `failure_of` gets each one's device and axes."""
    ops = ("avg_pool", "max_pool", "conv", "fft", "rfft")
    for on, op, ndim, dtype in itertools.product(("torch-cpu", "jax-cpu"), ops, (3, 4, 5), DTYPES):
        axes = {"op": op, "ndim": ndim, "dtype": dtype}
        needs = ("half_fft",) if op.endswith("fft") and dtype.endswith("t16") else ()
        name = f"test_op[{on}-{op}-{ndim}-{dtype}]"
        yield record(name, failure_of(on, **axes), on=on, axes=axes, needs=needs)


def run_of(cells, devices=DEVICES, planned=(), modules=(), unfinished=(), **header):
    cells = tuple(cells)
    planned = (*(cell.id for cell in cells), *planned)
    first = RunRecord(devices, header.pop("rules", ()), planned, "", **header)
    return Run("r", first, cells, modules, unfinished, None if unfinished else EndRecord(1, 1.0))


class Learner:
    def __init__(self, folder, capsys):
        self.folder, self._capsys = folder, capsys

    def __call__(self, *runs, arguments=(), apart=()):
        """The printed rules, as PyYAML reads them."""
        runs = [run if isinstance(run, Run) else run_of(run) for run in runs]
        (self.folder / "r.jsonl").write_text(to_text(runs))
        assert main(["learn", "r.jsonl", *arguments]) == 0
        self.text, self.notes = self._capsys.readouterr()
        assert self.text.isascii()
        self.matrix = loads(self.text)
        self.statuses = {}
        for run in runs:
            devices = {each.name: each for each in run.header.devices}
            for cell in run.cells:
                needs, markers = frozenset(cell.needs), frozenset(cell.markers)
                seen = Cell(
                    cell.id, devices[cell.device], cell.axes, needs, markers, cell.params, False
                )
                status = self.statuses[cell.id.partition("::")[2]] = self.matrix.verdict(
                    seen
                ).status
                if len(runs) == 1 and cell.outcome is not Outcome.SKIPPED:
                    failed = cell.outcome.is_failure and not cell.stale and cell.id not in apart
                    assert (status is not Status.SUPPORTED) == failed, (cell.id, self.text)
        return yaml.safe_load(self.text)["rules"]


@pytest.fixture
def learn(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pytest.ini").write_text("[pytest]\n")
    return Learner(tmp_path, capsys)


def whens(rules):
    return [rule["when"] for rule in rules]


def test_a_gap_becomes_one_general_rule_on_its_own_device(learn):
    def failure(on, op, ndim, dtype):
        return (
            REFUSED if (on, op, ndim, dtype[-3:]) == ("torch-cpu", "avg_pool", 5, "t16") else None
        )

    (rule,) = learn(grid(failure))
    assert rule["when"] == {"device": "torch-cpu", "op": "avg_pool", "ndim": 5, "dtype": "half"}
    assert rule["status"] == "unsupported"
    assert rule["reason"] == "RuntimeError: not implemented for 'Half'"
    (rule,) = learn(grid(failure), arguments=["--reason", "first port: see #12"])
    assert rule["reason"] == "first port: see #12" and "not implemented" in learn.text


def test_a_capability_is_preferred_and_only_devices_that_were_seen_are_named(learn):
    cells = grid(lambda on, op, ndim, dtype: NO_PLAN if "fft" in op and "t16" in dtype else None)
    (rule,) = learn(cells)
    assert rule["when"] == {"device": ["jax-cpu", "torch-cpu"], "needs": "half_fft"}
    assert (rule["status"], rule["raises"]) == ("broken", "RuntimeError")


def test_an_unmarked_suite_falls_back_on_tests_and_parameters(learn):
    def failure(kind):
        return Failure(FailureKind.EXCEPTION, "no", kind)

    cells = [record(f"t/a.py::TestX::test_{n}", failure("KeyError")) for n in range(3)]
    cells += [record("t/a.py::test_fine")]
    for test, n in itertools.product(("size", "other"), range(10)):
        fails = failure("OSError") if test == "size" and n >= 4 else None
        cells.append(record(f"t/b.py::test_{test}[{n}]", fails, params={"n": n}))
    for at, shape in enumerate(([2, 3], [3], None, True, 1)):
        fails = failure("TypeError") if at in (0, 3) else None
        cells.append(record(f"t/c.py::test_shape[{at}]", fails, params={"shape": shape}))
    assert whens(learn(cells)) == [
        {"device": "torch-cpu", "test": "t/b.py::test_size", "params": {"n": ">=4,<=9"}},
        {"device": "torch-cpu", "test": "t/a.py::TestX"},
        {"device": "torch-cpu", "test": "t/c.py::test_shape", "params": {"shape": [[2, 3], True]}},
    ]


def test_the_status_follows_the_kind_of_failure(learn):
    def raised(kind, message):
        return Failure(FailureKind.EXCEPTION, message, kind)

    rules = learn(
        [
            record("crash", Failure(FailureKind.CRASH, "died"), Outcome.CRASHED),
            record("hang", Failure(FailureKind.TIMEOUT, "Timeout", "Failed")),
            record("todo", raised("NotImplementedError", "")),
            record("refusal", raised("ValueError", "float16 is not supported")),
            record("fixture", raised("NotImplementedError", "no device"), Outcome.ERROR),
            record("wrong", Failure(FailureKind.ASSERTION, "'unsupported' != 1", "AssertionError")),
            record("error", raised("LinAlgError", "singular")),
            record("stale", WRONG, stale=True),
            record("excused", WRONG, Outcome.XFAILED),
            record("lucky", outcome=Outcome.XPASSED),
            record("unrun", outcome=Outcome.NOT_RUN),
        ]
    )
    assert learn.statuses == {
        **dict.fromkeys(("crash", "hang"), "crashes"),
        **dict.fromkeys(("todo", "refusal", "fixture"), "unsupported"),
        **dict.fromkeys(("wrong", "error"), "broken"),
        **dict.fromkeys(("stale", "excused", "lucky", "unrun"), "supported"),
    }
    assert {rule.get("raises") for rule in rules} == {None, "AssertionError", "LinAlgError"}
    assert "audit --fix" in learn.notes and "1 cell never ran" in learn.notes


def test_a_skipped_cell_does_not_stand_in_the_way_of_a_general_rule(learn):
    cells = [record("t.py::test_a[1]", WRONG), record("t.py::test_a[2]", outcome=Outcome.SKIPPED)]
    assert learn([*cells, record("t.py::test_b")])[0]["when"]["test"] == "t.py::test_a"


def test_a_cell_that_passes_in_another_run_is_flaky_unless_the_version_differs(learn):
    first = [record("sometimes", WRONG), record("always", WRONG), record("never")]
    second = [record("sometimes"), record("always", WRONG), record("never")]
    learn(first, second)
    assert learn.statuses == {"sometimes": "flaky", "always": "broken", "never": "supported"}
    newer = run_of(second, devices=(device("torch-cpu", version="2.14.0"),))
    rules = learn(first, newer)
    assert {rule["status"] for rule in rules} == {"broken"} and '"==2.13"' in learn.text
    assert learn.statuses["sometimes"] == "supported"


def test_the_cell_in_which_a_run_died_crashes_and_what_follows_it_is_left_alone(learn):
    died, after = "t.py::test_a[jax-cpu-1]", "t.py::test_a[jax-cpu-2]"
    broken = ModuleRecord("t_bad.py", Outcome.ERROR, "ImportError: no")
    run = run_of([record("fine")], planned=(died, after), unfinished=(died,), modules=(broken,))
    (rule,) = learn(run)
    assert (rule["when"], rule["status"]) == ({"device": "jax-cpu", "test": died}, "crashes")
    assert "no rule can help t_bad.py" in learn.notes


def test_hostile_ids_and_messages_stay_text(learn):
    texts = ["*", "a]\n- id: x", "{a: b}, #", "é\U0001f600\x00\x85", '"\\', ">=5", "null", "a]/b[c"]
    cells = [record("test_id[a]"), record("test_id[fine]"), record("test_p[ok]", params={"p": 7})]
    for at, text in enumerate(texts):
        failure = Failure(FailureKind.EXCEPTION, f"\x1b[31m{text}\nrules: []", f"E{at} {text}")
        cells.append(record(f"test_id[{text}]", failure))
        cells.append(record(f"test_p[{at}]", failure, params={"p": text}))
    cells.append(record("t\udcff.py::test_stray", WRONG))
    rules = learn(cells)
    assert all(
        set(rule) <= {"id", "when", "unless", "status", "raises", "reason"} for rule in rules
    )


def test_the_matrix_loads_alone_and_beside_the_project_s(learn):
    (learn.folder / "devmatrix.yaml").write_text(
        "devmatrix: 1\n"
        "axes: {op: [scan], index: [narrow, wide], tile: ['08', 5.10]}\n"
        "capabilities:\n"
        "  big: {about: 'it, or: not', needed_by: {op: scan, index: wide}}\n"
        "disable: [torch-cpu-scan-big-broken]\n"
        "rules: [{id: torch-cpu-scan-big-broken, when: {os: macos}, status: skip, reason: r}]\n"
    )
    cells = [
        record("a", WRONG, axes={"op": "scan", "index": "wide"}, needs=("big",)),
        record("b", axes={"op": "scan", "index": "narrow", "tile": "08", "gone": 1}),
        record("c", REFUSED, axes={"tile": "5.10"}),
        record("d", REFUSED, axes={"gone": 2}, needs=("not_defined",), on="myrt-npu"),
    ]
    rules = learn(run_of(cells, devices=(*DEVICES, device("myrt-npu"))))
    assert {"device": "torch-cpu", "op": "scan", "needs": "big"} in whens(rules)
    (learn.folder / "learnt.yaml").write_text(learn.text)
    both = load(["devmatrix.yaml", "learnt.yaml"], root=learn.folder)
    assert len(both.project_rules) == len(rules)


@pytest.mark.parametrize("seed", range(6))
def test_planted_rules_come_back_as_no_more_rules_even_among_stray_failures(learn, seed):
    rng = random.Random(seed)
    planted = [
        (rng.choice(DEVICES).name, rng.choice(["conv", "max_pool"]), rng.sample(DTYPES, 2))
        for _ in range(3)
    ]

    def failure(on, op, ndim, dtype):
        if any((on, op) == each[:2] and dtype in each[2] for each in planted):
            return REFUSED
        return WRONG if rng.random() < 0.1 else None

    refused, *strays = learn(grid(failure))
    assert isinstance(refused["when"], dict) or len(refused["when"]) <= len(planted)
    assert "test" not in str(refused["when"])
    assert [rule["status"] for rule in strays] == ["broken"] * len(strays) and len(strays) <= 5


def test_a_green_run_gives_a_valid_matrix_with_no_rules(learn):
    assert learn([record("fine")]) == []


@pytest.mark.parametrize(
    ("content", "arguments", "cause"),
    [
        (None, [], "no such results file"),
        ("", [], "is empty"),
        ("<xml/>", [], "not a results file"),
        ('{"kind": "run", "format": 1, "planned": []}\n{]\n{}\n', [], "damaged"),
        ('{"kind": "run", "format": 2}\n', [], "newer"),
        ('{"kind": "run", "format": 1, "planned": [], "assumed": "t4"}\n', [], "nothing ran"),
        (None, ["--matrix", "absent.yaml"], "absent.yaml: no such file"),
        (None, ["--reason", " "], "--reason is empty"),
    ],
)
def test_bad_input_exits_4_and_prints_no_matrix(learn, capsys, content, arguments, cause):
    if content is not None:
        (learn.folder / "r.jsonl").write_text(content)
    assert main(["learn", "r.jsonl", *arguments]) == 4
    output = capsys.readouterr()
    assert cause in output.err and output.out == ""


def test_a_parameter_that_the_results_could_not_hold_may_be_any_value(learn):
    """``np.float32(2)``, say, which ``params: {n: 2}`` matches."""
    cells = [record("test_it[2]", WRONG, params={"n": 2}), record("test_it[n1]")]
    assert whens(learn(cells)) == [{"device": "torch-cpu", "test": "tests/test_it.py::test_it[2]"}]


def test_what_broken_would_not_excuse_is_noted(learn):
    exits = record("test_exits", Failure(FailureKind.EXCEPTION, "3", "SystemExit"))
    strict = record("test_strict", Failure(FailureKind.ASSERTION, "[XPASS(strict)]"))
    run = run_of([exits, strict])
    assert learn(run, run) == [] and "test_exits, since it tried to end the run" in learn.notes
    assert "test_strict passes; remove its strict xfail" in learn.notes
    assert "audit" not in learn.notes


@pytest.mark.parametrize(
    ("needs", "unless"),
    [(("empty_input",), {"needs": "empty_input"}), ((), {"params": {"case": "c0"}})],
)
def test_a_short_exception_takes_the_place_of_a_long_list(learn, needs, unless):
    cells = [
        record(
            f"test_op[{op}-c{n}]",
            WRONG if op == "lu" and n else None,
            axes={"op": op},
            params={"case": f"c{n}"},
            needs=() if n else needs,
        )
        for op in ("lu", "expm")
        for n in range(12)
    ]
    (rule,) = learn(cells)
    assert (rule["when"], rule["unless"]) == ({"device": "torch-cpu", "op": "lu"}, unless)


def test_the_conditions_that_an_audit_gets_need_no_exception():
    matrix = loads("devmatrix: 1")
    cells = [
        Cell(f"t.py::t[{op}-{n}]", DEVICES[0], {"op": op}, frozenset(), frozenset(), {"c": f"c{n}"})
        for op in ("lu", "expm")
        for n in range(12)
    ]
    wanted, others = cells[1:12], [cells[0], *cells[12:]]
    when = [piece.when for piece in describe(wanted, others, matrix)]
    rule = {"id": "r", "when": when, "status": "skip", "reason": "r"}
    described = loads(yaml.safe_dump({"devmatrix": 1, "rules": [rule]}))
    assert [cell for cell in cells if described.verdict(cell).rules] == wanted


HALVES = [
    record(f"test_sum[{dtype}]", REFUSED if "16" in dtype else None, axes={"dtype": dtype})
    for dtype in DTYPES
]
SEEN = {"device": "torch-cpu", "test": sorted(cell.id for cell in HALVES[:2])}


@pytest.mark.parametrize(
    ("run", "why"),
    [
        (run_of(HALVES, shard=Shard(2, 4), fingerprint="f", selected=24), "shard"),
        (run_of(HALVES, narrowed=("--lf",)), "--lf"),
        (run_of(HALVES, planned=("t.py::test_later",)), "never ran"),
        (run_of(HALVES[:2]), "no cell passed"),
    ],
)
def test_a_partial_run_is_announced_and_gives_rules_for_what_it_saw_only(learn, run, why):
    assert whens(learn(run)) == [SEEN]
    for output in (learn.text, learn.notes):
        assert "the run on torch-cpu is partial" in output and why in output
    assert learn(run, arguments=["--whole"])[0]["when"] != SEEN and "partial" not in learn.notes


def test_a_partial_run_is_announced_even_if_nothing_failed(learn):
    assert not learn(run_of(HALVES[2:], shard=Shard(2, 4), fingerprint="f", selected=24))
    assert "is partial" in learn.notes and "shards are missing" in learn.notes
    assert not learn(replace(run_of(HALVES[2:]), end=EndRecord(0, 1.0)))
    assert "partial" not in learn.notes


def test_a_rerun_of_the_failures_beside_a_whole_run_is_not_partial(learn):
    (rule,) = learn(HALVES, run_of(HALVES[:2], narrowed=("--lf",)))
    assert rule["when"]["dtype"] == "half" and "partial" not in learn.notes


def test_a_likely_slip_gets_a_note_and_no_rule_covers_it(learn):
    slips = [
        record(f"test_sum[{n}]", Failure(FailureKind.EXCEPTION, text, kind), outcome, **fields)
        for fields in [{"axes": {"dtype": "float16"}}]
        for n, (kind, text, outcome) in enumerate(
            [
                ("TypeError", "unsupported operand type(s) for *: 'NoneType' and 'int'", None),
                ("NameError", "name 'x' is not defined", None),
                ("FileNotFoundError", "data.txt not found.", None),
                ("FileNotFoundError", "data.txt not found.", Outcome.ERROR),
                ("RuntimeError", "no server", Outcome.ERROR),
            ]
        )
    ]
    (rule,) = learn([*HALVES, *slips], apart={cell.id for cell in slips})
    assert rule["reason"] == "RuntimeError: not implemented for 'Half'"
    assert "1 rule for 2 failed cells; 5 set apart" in learn.notes
    for said in ("mistake in the test: NameError", "test_sum[2] and 1 more", "set-up or teardown"):
        assert said in learn.notes and said in learn.text


@pytest.mark.parametrize("marked", [True, False])
@pytest.mark.parametrize(
    "failure",
    [
        Failure(FailureKind.ASSERTION, "Not equal to tolerance rtol=1e-07", "AssertionError"),
        Failure(FailureKind.EXCEPTION, "Jacobian mismatch for output 0", "GradcheckError"),
        Failure(FailureKind.CRASH, "the worker died"),
    ],
)
def test_a_message_that_any_bug_could_give_joins_nothing(learn, failure, marked):
    ops = ("lu", "matmul", "max_pool")
    cells = [
        record(
            f"t.py::test_op[{op}-{dtype}]" if marked else f"t.py::test_{op}[{dtype}]",
            failure if dtype == "float32" else None,
            axes={"dtype": dtype, **({"op": op} if marked else {})},
        )
        for op in ops
        for dtype in DTYPES
    ]
    subjects = [{"op": op} if marked else {"test": f"t.py::test_{op}"} for op in ops]
    expected = [{"device": "torch-cpu", **subject, "dtype": "float32"} for subject in subjects]
    assert whens(learn(cells)) == expected
