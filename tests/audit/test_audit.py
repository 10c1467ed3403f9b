"""A suite with planted rules: the verdicts, the fix, and the run after it."""

import json
from types import SimpleNamespace

import pytest
from support.auditing import Scratch

from pytest_devmatrix.core.cell import Cell
from pytest_devmatrix.core.device import DeviceInfo
from pytest_devmatrix.matrix import load

SUITE = """
def test_fixed(): pass

@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_some(dtype):
    if dtype.endswith("16"):
        raise NotImplementedError("no kernel")

def test_wrong(): assert 1 == 2
def test_raises(): raise KeyError("lost")
def test_dies(): os.kill(os.getpid(), signal.SIGKILL)
def test_hangs(): os.system("sleep 4 && touch outlived; sleep 4")
def test_calm(): pass
def test_slow(): open("slow-ran", "w").close()
def test_own_skip(): pytest.skip("no data")
def test_pinned(): pass
def test_twice(): pass
def test_hidden(): pass
def test_held(): pass
"""

MATRIX = """\
# The header stays.
devmatrix: 1
devices: [toy]

rules:
  # About the stale one.
  - id: stale
    when: {test: test_it.py::test_fixed}   # on every device
    status: broken
    expires: 2999-01-01
    reason: once wrong

  - id: broad
    when: {backend: toy, test: test_it.py::test_some}
    unless: {arch: t9}
    status: unsupported
    reason: 16 bits
  - id: pinned
    when: {device: toy-cpu,
           test: test_it.py::test_pinned}
    status: unsupported
    reason: only ever here
  - {id: wrong, when: {test: test_it.py::test_wrong}, status: unsupported, reason: r}
  - {id: raises, when: {test: test_it.py::test_raises}, status: broken, reason: r}
  - {id: dies, when: {test: test_it.py::test_dies}, status: crashes, reason: r}
  - {id: hangs, when: {test: test_it.py::test_hangs}, status: crashes, reason: r}
  - {id: calm, when: {test: test_it.py::test_calm}, status: crashes, reason: r}
  - {id: slow, when: {test: test_it.py::test_slow}, status: skip, reason: r}
  - {id: behind-skip, when: {test: test_it.py::test_slow}, status: broken, reason: r}
  - {id: own-skip, when: {test: test_it.py::test_own_skip}, status: unsupported, reason: r}
  - {id: elsewhere, when: {platform: rocm}, status: unsupported, reason: r}
  - {id: one, when: {test: test_it.py::test_twice}, status: unsupported, reason: r}
  - {id: two, when: {test: test_it.py::test_twice}, status: broken, reason: r}
  - &base {id: anchor, when: {test: test_it.py::test_held}, status: broken, reason: r}
  - {<<: *base, id: merged, when: {test: test_it.py::test_wrong}}
  - {id: masking, when: {test: test_it.py::test_held}, status: unsupported, reason: r}
# The footer too.
"""


@pytest.fixture
def planted(tmp_path):
    scratch, original = Scratch(tmp_path), MATRIX
    scratch.tests(SUITE)
    scratch.write("devmatrix.yaml", original)
    status, rules = scratch.audit("--timeout", "3", process=True)
    untouched = scratch.text == original
    calmer = ("--", "-k", "not dies and not hangs")
    fix = scratch.devmatrix("audit", "--fix", *calmer)
    return SimpleNamespace(**locals(), run=scratch.pytest(), second=scratch.audit(*calmer))


def test_planted_rules_get_their_verdicts_and_a_fix_frees_only_what_passed(planted):
    by_verdict = {}
    for name, rule in planted.rules.items():
        by_verdict.setdefault(rule["verdict"], set()).add(name)
    assert by_verdict == {
        "stale": {"stale", "pinned", "calm", "one", "two", "anchor", "masking"},
        "too_broad": {"broad"},
        "holds": {"wrong", "raises", "dies", "hangs", "merged"},
        "untested": {"slow", "behind-skip", "own-skip", "elsewhere"},
    }
    assert planted.status == 1 and planted.untouched
    assert not (planted.scratch.path / "slow-ran").exists()
    assert not (planted.scratch.path / "outlived").exists()

    kinds = {name: planted.rules[name]["cells"] for name in ("wrong", "raises", "dies", "hangs")}
    assert kinds == {
        "wrong": {"wrong": 1},
        "raises": {"raised": 1},
        "dies": {"crashed": 1},
        "hangs": {"hung": 1},
    }
    assert planted.rules["broad"]["cells"] == {"passed": 2, "refused": 2}
    assert planted.rules["broad"]["narrower"] == [{"device": "toy-cpu", "dtype": "half"}]
    assert "SIGKILL" in planted.rules["dies"]["example"]["error"]
    fixable = {name for name, rule in planted.rules.items() if rule["fixable"]}
    assert fixable == {"stale", "broad", "pinned", "one", "two"}
    assert "YAML anchor" in planted.rules["anchor"]["note"]
    assert "'broken' rule that stays" in planted.rules["masking"]["note"]

    check_the_run_after_the_fix(planted)
    check_what_the_fix_left(planted)
    check_that_nothing_unseen_is_freed(planted)


def check_the_run_after_the_fix(planted):
    assert planted.fix.returncode == 0, planted.fix.stderr
    assert "+++ b/devmatrix.yaml" in planted.fix.stdout and "fixed 5" in planted.fix.stdout
    status, cells = planted.run
    assert status == 0
    assert {name for name, cell in cells.items() if cell["outcome"] == "passed"} == {
        *("test_fixed", "test_some[float32]", "test_some[float64]"),
        *("test_pinned", "test_twice", "test_hidden"),
    }
    status, rules = planted.second
    assert status == 0 and rules["broad"]["verdict"] == "holds"


def check_what_the_fix_left(planted):
    before, after = planted.original.splitlines(), planted.scratch.text.splitlines()
    gone = [line for line in before if line not in after]
    pinned = before[before.index("  - id: pinned") :][:5]
    edited = [line for line in before if "arch: t9" in line or "test_twice" in line]
    assert set(gone) == {*edited, *pinned} - {"    status: unsupported"}
    assert "pinned" not in planted.scratch.text


def check_that_nothing_unseen_is_freed(planted):
    root = planted.scratch.path
    matrix = load([root / "devmatrix.yaml"], root=root, backends=["toy"])
    header = json.loads((root / "results.jsonl").read_text().splitlines()[0])
    facts = header["devices"][0]["facts"]

    def covered(**changes):
        device = DeviceInfo(facts | changes, frozenset(), frozenset(), frozenset())
        cells = [
            Cell("test_it.py::test_fixed", device, marked=False),
            Cell("test_it.py::test_some[float32]", device, {"dtype": "float32"}, marked=False),
        ]
        return [bool(matrix.verdict(cell).rules) for cell in cells]

    assert covered() == covered(version="2.1") == [False, False]
    for change in ({"version": "1.9"}, {"arch": "t0"}, {"platform": "npu"}):
        assert covered(**change) == [True, True]
    assert covered(os="windows" if facts["os"] != "windows" else "linux") == [True, True]
