"""The edits of ``audit --fix``, in each way that YAML can write a rule."""

import codecs
import textwrap
from functools import partial

import pytest
from support.runs import device

from pytest_devmatrix.audit.audited_tests import AuditedTests
from pytest_devmatrix.audit.unless_conditions import exceptions
from pytest_devmatrix.core.cell import Cell
from pytest_devmatrix.core.device import DeviceInfo
from pytest_devmatrix.core.errors import BadInputError
from pytest_devmatrix.matrix import load, loads
from pytest_devmatrix.matrix.writing.device_scope import CannotFreeError, DeviceScopes
from pytest_devmatrix.matrix.writing.pending_edits import Edit, PendingEdits, copy_of

HEAD = "# été\ndevmatrix: 1\nrules:\n"
NEW = {"device": "numpy-cpu"}
REST = "status: broken, reason: r"


def edits_of(tmp_path, data):
    path = tmp_path / "devmatrix.yaml"
    path.write_bytes(data)
    matrix = load([path], root=tmp_path)
    rule = next(rule for rule in matrix.rules if rule.id == "it")
    return PendingEdits(partial(loads, root=tmp_path)), rule, path


def removal(rule):
    return Edit(rule, removes=True, fallback=Edit(rule, [NEW]))


def mended(tmp_path, data, removes):
    edits, rule, path = edits_of(tmp_path, data)
    edits.add([removal(rule) if removes else Edit(rule, [NEW])])
    edits.write()
    return path.read_bytes()


# What stands «between these» is added, and what stands ‹between these› is taken away.
EDITS = {
    "block": """
        - id: it  # a
          when:
            op: lu  # b«
          unless: {device: numpy-cpu}»
          # c
          status: broken
          reason: >
            r
        """,
    "when last, and no line end": """
        - id: it
          status: broken
          reason: r
          when: {op: lu}«
          unless: {device: numpy-cpu}»""",
    "flow": f"\n- {{id: it, when: {{op: lu}}«, unless: {{device: numpy-cpu}}», {REST}}}\n",
    "flow mapping": f"""
        - {{id: it, when: {{op: lu}}, unless: «[»{{ndim: 3}}«, {{device: numpy-cpu}}]», {REST}}}
        """,
    "flow list": """
        - id: it
          when: {op: lu}
          unless: [
            {ndim: 3}«, {device: numpy-cpu}», # a ]
            ]
          status: broken
          reason: r
        """,
    "block list": """
        - id: it
          when: {op: lu}
          unless:
          - ndim: 3
            phase: forward # a«
          - {device: numpy-cpu}»
          status: broken
          reason: r
        """,
    "block mapping": """
        - id: it
          when: {op: lu}
          unless:  # a
            «- »ndim: 3 # b
        «  »    phase: forward«
            - {device: numpy-cpu}»
          status: broken
          reason: r
        """,
    "empty": """
        - id: it
          when: {op: lu}
          unless:« {device: numpy-cpu}»
          status: broken
          reason: r
        """,
    "empty list": f"""
        - {{id: it, when: {{op: lu}}, unless: ‹[]›«{{device: numpy-cpu}}», {REST}}}
        """,
    "aliases": f"""
        - {{id: a, when: &w {{op: lu}}, unless: &u {{ndim: 3}}, {REST}}}
        - {{id: it, when: *w, unless: «[»*u«, {{device: numpy-cpu}}]», {REST}}}
        """,
    "alias of a list": f"""
        - {{id: a, when: {{op: lu}}, unless: &u [{{ndim: 3}}], {REST}}}
        - {{id: it, when: {{op: lu}}, unless: ‹*u›«[{{ndim: 3}}, {{device: numpy-cpu}}]», {REST}}}
        """,
    "alias as when": f"""
        - {{id: a, when: &w {{op: lu}}, {REST}}}
        - {{«unless: {{device: numpy-cpu}}, »id: it, when: *w, {REST}}}
        """,
    "anchor that others use": f"""
        - {{id: it, when: {{op: lu}}, unless: «[»&u {{ndim: 3}}«, {{device: numpy-cpu}}]», {REST}}}
        - {{id: a, when: *u, {REST}}}
        """,
    "merge key": f"""
        - &base {{id: a, when: {{op: lu}}, unless: {{version: 5.10}}, {REST}}}
        - <<: *base
          id: it«
          unless:
            - {{version: 5.10}}
            - {{device: numpy-cpu}}»
        """,
    "removed": f"""
        ‹# a
        - id: it
          when: {{device: numpy-cpu, op: lu}}
          status: broken
          reason: |
            r

        ›# b
        - {{id: a, when: {{op: lu}}, {REST}}}
        """,
    "removed from under a comment on several": f"""
        # a
        ‹- {{id: it, when: {{op: lu}}, {REST}}}
        ›- {{id: a, when: {{op: lu}}, {REST}}}
        """,
    "removed from the end": f"""
        - {{id: a, when: {{op: lu}}, {REST}}}
        ‹
        # a
        - {{id: it, when: {{op: lu}}, {REST}}}
        ›""",
    "flow mapping in a block": """
        - id: it
          when: {op: lu}
          unless:«
            -» {ndim: 3}  # a«
            - {device: numpy-cpu}»
          status: broken
          reason: r
        """,
    "removed from a flow list": f"""
        # c
          [‹{{id: it, when: {{device: numpy-cpu}}, {REST}}}, ›{{id: a, when: {{op: lu}}, {REST}}}]
        """,
    "not removed, since it has an anchor": f"""
        - {{id: it, when: &w {{device: numpy-cpu}}«, unless: {{device: numpy-cpu}}», {REST}}}
        - {{id: a, when: *w, {REST}}}
        """,
}


def versions(marked):
    def without(text, opening, closing):
        pieces = text.replace(closing, opening).split(opening)
        return "".join(pieces[::2])

    text = HEAD + textwrap.dedent(marked).removeprefix("\n")
    before, after = without(text, "«", "»"), without(text, "‹", "›")
    return [each.translate(dict.fromkeys(map(ord, "«»‹›"))) for each in (before, after)]


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_changes_no_other_byte_however_the_file_is_saved(tmp_path, name):
    for bom, encoding, line_end in (
        (b"", "utf-8", "\n"),
        (codecs.BOM_UTF8, "utf-8", "\r\n"),
        (codecs.BOM_UTF16_BE, "utf-16-be", "\r\n"),
    ):
        before, after = (each.replace("\n", line_end) for each in versions(EDITS[name]))
        result = mended(tmp_path, bom + before.encode(encoding), "removed" in name)
        assert result.startswith(bom) and result[len(bom) :].decode(encoding) == after


@pytest.mark.parametrize(
    "rules",
    [
        f"- &base {{id: it, when: {{op: lu}}, {REST}}}\n- {{<<: *base, id: a}}",
        f"- {{id: it, when: {{op: lu}}, unless: &u [{{ndim: 3}}], {REST}}}\n"
        f"- {{id: a, when: *u, {REST}}}",
    ],
)
def test_an_edit_that_would_reach_another_rule_is_refused(tmp_path, rules):
    edits, rule, _ = edits_of(tmp_path, (HEAD + rules).encode())
    assert edits.add([Edit(rule, [NEW])]) == []
    assert edits.diff() == ""


@pytest.mark.parametrize(("op", "is_made"), [("lu", True), ("expm", False)])
def test_a_new_when_that_loses_a_cell_gives_way_to_the_exceptions(tmp_path, op, is_made):
    edits, rule, _ = edits_of(tmp_path, f"{HEAD}- {{id: it, when: {{ndim: 2}}, {REST}}}".encode())
    cell = Cell("a.py::test", device("torch-cpu"), {"op": "lu", "ndim": 2})
    plain = Edit(rule, [NEW])
    short = Edit(rule, when=[{"op": op}], expected=[(cell, True)], fallback=plain)
    assert edits.add([short]) == [short if is_made else plain]


def test_a_file_that_was_edited_meanwhile_is_not_overwritten(tmp_path):
    edits, rule, path = edits_of(tmp_path, versions(EDITS["flow"])[0].encode())
    edits.add([Edit(rule, [NEW])])
    path.write_text("# mine")
    with pytest.raises(BadInputError, match="changed during the audit"):
        edits.write()
    assert path.read_text() == "# mine"


def test_a_read_only_file_is_not_rewritten(tmp_path):
    before = versions(EDITS["flow"])[0].encode()
    edits, rule, path = edits_of(tmp_path, before)
    edits.add([Edit(rule, [NEW])])
    path.chmod(0o444)
    with pytest.raises(BadInputError, match=r"devmatrix\.yaml is read-only"):
        edits.write()
    assert path.read_bytes() == before


def test_many_edits_cost_one_load_and_a_refused_one_stops_no_other(tmp_path):
    whens = ("{op: lu}", "{device: numpy-cpu}")
    rules = [f"- {{id: r{n}, when: {whens[n % 2]}, {REST}}}\n" for n in range(40)]
    rules += [f"- &base {{id: it, when: {{op: lu}}, {REST}}}\n", "- {<<: *base, id: heir}\n"]
    _, anchor, path = edits_of(tmp_path, (HEAD + "".join(rules)).encode())
    rules = load([path], root=tmp_path).project_rules[:40]
    plain = [removal(rule) if n % 2 else Edit(rule, [NEW]) for n, rule in enumerate(rules)]
    loaded = []
    edits = PendingEdits(lambda text, path: loaded.append(1) or loads(text, path=path))
    assert len(edits.add(plain[:36])) == 36 and len(loaded) == 1
    assert len(edits.add([*plain[36:38], Edit(anchor, [NEW]), *plain[38:]])) == 4
    edits.write()
    left = {rule.id: bool(rule.unless) for rule in load([path], root=tmp_path).project_rules}
    assert left == {**{f"r{n}": True for n in range(0, 40, 2)}, "it": False, "heir": False}


@pytest.mark.parametrize("form", ["- {}\n- {}\n", "  [{}, {}]\n"])
def test_the_copy_of_a_factor_takes_the_place_of_a_rule_that_is_removed(tmp_path, form):
    first = f"{{id: it, when: {{device: numpy-cpu}}, tolerance_factor: 3, {REST}}}"
    text = HEAD + form.format(first, f"{{id: a, when: {{op: lu}}, {REST}}}")
    edits, rule, path = edits_of(tmp_path, text.encode())
    entries = copy_of(rule, "copy", load([path], root=tmp_path), status=None, unless=[{"op": "lu"}])
    edits.add([Edit(rule, copy=entries, removes=True)])
    edits.write()
    copy, other = load([path], root=tmp_path).project_rules
    assert (copy.id, copy.status, copy.tolerance_factor, other.id) == ("it-copy", None, 3, "a")
    assert list(map(str, copy.unless.alternatives)) == ["{op: lu}"]


def exceptions_of(tmp_path, when):
    _, rule, path = edits_of(tmp_path, f"{HEAD}- {{id: it, when: {when}, {REST}}}".encode())
    facts = {"backend": "cupy", "platform": "rocm", "rocm": "7.1.0-12", "python": "3.12.1", "x": 2}
    facts |= {"count": 2, "miopen": "3.5.0", "host": "lab-7"}
    cell = Cell("t/a.py::test", DeviceInfo(facts, frozenset(), frozenset(), frozenset()))
    tested = AuditedTests((".",), frozenset(["t/a.py"]), frozenset([cell.id]))
    return exceptions(rule, [cell], [], tested, DeviceScopes(load([path], root=tmp_path)))


def test_an_exception_names_whatever_the_rule_asks_of_the_machine(tmp_path, monkeypatch):
    monkeypatch.setenv("SLOW", "yes")
    monkeypatch.setenv("LEVEL", "17")
    facts = "facts: {x: [1, 2], miopen: '<4', host: 'lab-*'}"
    when = f"{{python: '>=3', count: '>1', env: {{SLOW: '*', LEVEL: '>9'}}, {facts}, "
    assert exceptions_of(tmp_path, when + "packages: {pytest: '>1'}}") == [
        {
            "device": "cupy-rocm",
            "rocm": ">=7.1",
            "python": ">=3.12.1",
            "count": "==2",
            "test": "t",
            "env": {"SLOW": "*", "LEVEL": ">9"},
            "facts": {"x": 2, "miopen": ">=3.5", "host": "lab-*"},
            "packages": {"pytest": ">=" + pytest.__version__.removesuffix(".0").removesuffix(".0")},
        }
    ]


def test_a_rule_for_a_variable_that_is_unset_here_is_not_freed(tmp_path):
    with pytest.raises(CannotFreeError, match=r"env\.NEVER_SET is set"):
        exceptions_of(tmp_path, "[{env: {NEVER_SET: 1}}, {platform: rocm}]")
