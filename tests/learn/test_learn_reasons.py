"""A learnt rule's reason is true of all its cells, and nothing that is learnt holds a secret."""

import random
import re

import pytest
import yaml
from support.auditing import Scratch
from support.runs import device, to_text

from pytest_devmatrix.cli import main
from pytest_devmatrix.core.cell import Cell
from pytest_devmatrix.core.status import Outcome
from pytest_devmatrix.matrix import loads
from pytest_devmatrix.results import CellRecord, EndRecord, Failure, FailureKind, Run, RunRecord

DEVICE = device("torch-cpu")
TOKEN = "hf_Zq81xKw0Lm3Tt7Rb"
DTYPES = {"float16": "Half", "float32": "Float", "complex128": "ComplexDouble"}


def cell(test, dtype, message, kind="RuntimeError", **params):
    failure = message and Failure(FailureKind.EXCEPTION, message, kind)
    outcome = Outcome.FAILED if message else Outcome.PASSED
    name = f"test_it.py::test_{test}[{'-'.join([dtype, *params.values()])}]"
    fields = {"axes": {"dtype": dtype}, "params": params, "failure": failure, "marked": False}
    return CellRecord(name, DEVICE.name, outcome, **fields)


@pytest.fixture
def learn(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pytest.ini").write_text("[pytest]\n")

    def learn(cells, *arguments):
        header = RunRecord((DEVICE,), (), tuple(each.id for each in cells), "")
        run = Run("r", header, tuple(cells), (), (), EndRecord(1, 1.0))
        (tmp_path / "r.jsonl").write_text(to_text([run]))
        assert main(["learn", "r.jsonl", *arguments]) == 0
        return capsys.readouterr()

    return learn


def rules_of(record, matrix):
    seen = Cell(record.id, DEVICE, record.axes, params=record.params, marked=False)
    return matrix.verdict(seen).rules


def describes(reason, failure):
    """Read a reason as a person does: dots stand for any words, and a bar parts alternatives."""
    options = (".*".join(map(re.escape, each.split("..."))) for each in reason.split(" | "))
    return any(re.fullmatch(each, f"{failure.type}: {failure.message}") for each in options)


def test_two_gaps_that_are_refused_in_like_words_get_a_rule_each(learn):
    errors = {
        ("mirror", "float16"): "flip not implemented for 'Half'",
        ("spectrum", "complex128"): "fft_c2c not implemented for 'ComplexDouble'",
    }
    cells = [cell(t, d, errors.get((t, d))) for t in ("mirror", "spectrum") for d in DTYPES]
    reasons = {rule["reason"] for rule in yaml.safe_load(learn(cells).out)["rules"]}
    assert reasons == {f"RuntimeError: {message}" for message in errors.values()}


def test_one_gap_in_many_kernels_gets_the_words_that_their_errors_share(learn):
    cells = [
        cell(
            f"t{n}", dtype, f"kernel{n} not implemented for 'Half'" if dtype == "float16" else None
        )
        for n in range(20)
        for dtype in DTYPES
    ]
    (rule,) = yaml.safe_load(learn(cells).out)["rules"]
    assert rule["reason"] == "RuntimeError: ... not implemented for 'Half'"


@pytest.mark.parametrize("seed", range(20))
def test_every_reason_is_true_of_every_cell_that_its_rule_matches(learn, seed):
    rng = random.Random(seed)
    tests = ["flip", "fft", "sort", "scan"]
    forms = ["{0}_cpu not implemented for '{1}'", "cannot make a plan of size {2}", "bad stream"]
    faults = [
        (rng.choice([None, *tests]), rng.choice([None, *DTYPES]), rng.choice(forms))
        for _ in range(3)
    ]

    def message(test, dtype):
        hit = (form for t, d, form in faults if t in (None, test) and d in (None, dtype))
        return next(hit, "").format(test, DTYPES[dtype], rng.randrange(99)) or None

    cells = [cell(test, dtype, message(test, dtype)) for test in tests for dtype in DTYPES]
    text = learn([*cells, cell("fine", "int8", None)]).out
    matrix = loads(text)
    for record in (each for each in cells if each.failure):
        rules = rules_of(record, matrix)
        told = [describes(rule.reason.partition(" (or ")[0], record.failure) for rule in rules]
        assert any(told), text
        for rule, is_told in zip(rules, told, strict=True):
            assert is_told or "another rule's error" in rule.reason, text


@pytest.mark.parametrize("arguments", [(), ("--reason", f"see ?key={TOKEN}")])
def test_a_secret_in_results_of_an_older_release_is_not_learnt(learn, monkeypatch, arguments):
    cells = [
        cell("get", "float32", "x" * 135 + TOKEN, key=TOKEN),
        cell("get", "float32", None, key="other"),
        cell("typo", "float32", f"name '{TOKEN}' is not defined", "NameError"),
    ]
    monkeypatch.setenv("API_TOKEN", TOKEN)
    out, err = learn(cells, *arguments)
    assert TOKEN[3:8].lower() not in (out + err).lower()
    assert [len(rules_of(each, loads(out))) for each in cells] == [1, 0, 0]


def test_a_rule_that_is_learnt_from_masked_results_still_matches_its_test(tmp_path):
    scratch = Scratch(tmp_path)
    scratch.tests("""
        @pytest.mark.parametrize("key", [os.environ["API_TOKEN"], "other"])
        def test_get(key):
            if key != "other":
                raise RuntimeError(f"{key} was refused")
    """)
    assert scratch.pytest("--dm-device=toy", API_TOKEN=TOKEN)[0] == 1
    scratch.write("devmatrix.yaml", scratch.devmatrix("learn", "results.jsonl").stdout)
    assert TOKEN not in scratch.text
    status, cells = scratch.pytest("--dm-device=toy", API_TOKEN=TOKEN[::-1])
    assert status == 0
    assert sorted(each["outcome"] for each in cells.values()) == ["passed", "xfailed"]


@pytest.mark.parametrize("kind", ["NeverChecked", "VacuousBoundError"])
def test_a_test_that_judged_nothing_gets_no_rule(learn, kind):
    out, err = learn([cell("a", "float32", "not supported", kind), cell("b", "float32", None)])
    assert yaml.safe_load(out)["rules"] == [] and "judged no result" in err
