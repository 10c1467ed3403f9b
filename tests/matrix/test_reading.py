import codecs

import pytest
import yaml
from support.matrices import cell, problems, text_of

from pytest_devmatrix.matrix import loads

CLEAN = """\
devmatrix: 1
include: [builtin:mps]
axes:
  switch: [no, on, 1e-5, 5.10, 2, true]
rules:
  # Größe 😀
  - id: größe-😀
    when: {test: tests/t.py::test_long*, rocm: 5.10}
    status: skip
    reason: 行列 — “naïve”  # not the reason

  # about the next
  - {id: second, when: {op: lu}, tolerance_factor: 1e1, reason: no}
"""


@pytest.fixture(autouse=True, params=["libyaml", "python"])
def _either_parser(request, monkeypatch):
    if request.param == "python":
        monkeypatch.delattr(yaml, "CBaseLoader", raising=False)


def meaning(matrix):
    rules = [rule for rule in matrix.project_rules if not rule.builtin]
    return matrix.axes(), [(r.id, r.reason, str(r.when), r.tolerance_factor) for r in rules]


def test_scalars_are_read_as_typed():
    axes, rules = meaning(loads(CLEAN))
    assert repr(axes["switch"]) == repr(("no", "on", 1e-5, "5.10", 2, True))
    assert rules == [
        ("größe-😀", "行列 — “naïve”", "{test: tests/t.py::test_long*, rocm: 5.10}", None),
        ("second", "no", "{op: lu}", 10),
    ]


SAVED = {
    "bom": codecs.BOM_UTF8 + CLEAN.encode(),
    "utf-16-le": ("\ufeff" + CLEAN.replace("\n", "\r\n")).encode("utf-16-le"),
    "utf-16-be": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "utf-16-unmarked": CLEAN.encode("utf-16-le"),
    "utf-32": CLEAN.encode("utf-32"),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "directive": f"%YAML 1.2\n---\n{CLEAN}...\n".encode(),
    "trailing-marker": f"---\n{CLEAN}---\n".encode(),
    "no-last-line-end": CLEAN.rstrip().encode(),
    "harmless-tabs": CLEAN.replace("  # about", "\t# about").replace("\n\n", "\n\t\n").encode(),
    "empty-sections": f"{CLEAN}disable:\ndevices: []\nprofiles: {{}}\ncapabilities: ~\n".encode(),
}


@pytest.mark.parametrize("data", SAVED.values(), ids=SAVED)
def test_a_file_reads_the_same_however_it_was_saved(data):
    assert meaning(loads(data)) == meaning(loads(CLEAN))


@pytest.mark.parametrize("data", SAVED.values(), ids=SAVED)
def test_a_rule_knows_its_exact_place_in_the_bytes(data):
    first, second = (rule.node for rule in loads(data).project_rules[:2])
    source = first.source
    assert source.encode(source.text) == data
    block = source.text[first.start : first.end]
    assert (block[:9], block[-7:]) == ("id: größe", "“naïve”")
    flow = source.text[second.start : second.end]
    assert flow == "{id: second, when: {op: lu}, tolerance_factor: 1e1, reason: no}"
    assert source.text.splitlines()[second.line - 1][second.column - 1 :] == flow


def test_a_second_byte_order_mark_moves_no_place():
    node = loads(codecs.BOM_UTF8 * 2 + CLEAN.encode()).project_rules[1].node
    assert node.source.text[node.start : node.end].startswith("{id: second")


def test_libyaml_takes_a_tab_between_tokens_and_a_question_mark_between_braces():
    text = text_of("when: {op: lu}, status:\tskip, link: bugs.cgi?id=1")
    if hasattr(yaml, "CBaseLoader"):
        assert loads(text).project_rules[0].link == "bugs.cgi?id=1"
    else:
        assert "does not allow a tab here" in problems(text)[0]
        assert "not valid YAML" in problems(text.replace("\t", " "))[0]


def test_anchors_and_merge_keys_work():
    matrix = loads("""\
devmatrix: 1
rules:
  - &base {id: a, when: &lu {op: lu}, status: skip, reason: shared}
  - &loose {id: b, when: *lu, tolerance_factor: 2, reason: other}
  - id: c
    <<: [*base, *loose]
    when: {<<: *lu, ndim: 2}
""")
    rule = matrix.project_rules[2]
    assert (rule.id, rule.reason, rule.status, rule.tolerance_factor) == ("c", "shared", "skip", 2)
    assert rule.matches(cell(op="lu", ndim=2))
    assert not rule.matches(cell(op="conv", ndim=2))


def test_every_problem_is_given_with_its_place_and_the_nearest_name():
    assert problems("""\
devmatrix: 1
ruels: []
rules:
  - id: a
    when: {platfrom: rocm, backend: trch, rocm: ">=six"}
    status: unsuported
    link: [a]
  - id: a
    when: {}
    status: broken
    match: "("
    reason: why
""") == [
        "devmatrix.yaml:2:1: unknown key 'ruels'; did you mean 'rules'?",
        "devmatrix.yaml:4:5: rule 'a' has no 'reason'",
        "devmatrix.yaml:5:12: unknown key 'platfrom'; did you mean 'platform'?",
        "devmatrix.yaml:5:37: unknown backend 'trch'; did you mean 'torch'?",
        "devmatrix.yaml:5:49: bad range '>=six'; write it like \">=6.0,<7\", 6.1 or [6.1, 6.3]",
        "devmatrix.yaml:6:13: unknown status 'unsuported'; did you mean 'unsupported'?",
        "devmatrix.yaml:7:11: 'link' must be one value, not a list",
        "devmatrix.yaml:8:9: repeated rule id 'a'; the first is at devmatrix.yaml:4",
        "devmatrix.yaml:9:11: 'when' is empty; name at least one key",
        "devmatrix.yaml:11:12: bad regular expression '(': missing ), unterminated subpattern "
        "at position 0",
    ]


def block_rule(line):
    return f"devmatrix: 1\nrules:\n- id: a\n  when:\n    {line}\n  status: skip\n  reason: why\n"


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("rocm", ">=6.0"),
        ("rocm", ">=6.0,<7"),
        ("rocm", ">6"),
        ("rocm", ">6.1"),
        ("rocm", "!=6.1"),
        ("arch", "*gfx"),
        ("arch", "*"),
        ("test", "*::test_a*"),
    ],
)
@pytest.mark.parametrize("flow", [False, True])
def test_a_value_that_needs_quotes_is_shown_with_them(key, value, flow):
    line = f"{{{key}: {value}}}" if flow else f"{key}: {value}"
    problem = problems(block_rule(line))[0]
    assert problem.startswith(f"devmatrix.yaml:5:{11 + flow}: ")
    assert problem.endswith(f'put the value in quotes: "{value}"')


@pytest.mark.parametrize(
    ("line", "value"),
    [("{test: t.py::a[1-b]}", "t.py::a[1-b]"), ("marker: slow: very", "slow: very")],
)
def test_the_first_mistake_in_the_yaml_is_given_alone(line, value):
    [problem] = problems(block_rule(line) + "  link: >=12\n  unknown: 1\n")
    assert problem.endswith(f'put the value in quotes: "{value}"')


BOMB = "devmatrix: 1\na0: &a0 [x, x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]\n" for n in range(9)
)
TOWER = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(70))
UNREADABLE = {
    "tab": ("devmatrix: 1\nrules:\n\t- id: a\n", "3:1", "indent with spaces"),
    "tab-after-value": ("devmatrix: 1\nrules:\n- id: a\n\tstatus: skip\n", "4:1", "with spaces"),
    "tag": ("devmatrix: 1\ndevices: !!python/name:os.getcwd numpy\n", "2:10", "no YAML tags"),
    "plain-tag": ("devmatrix: !!int 1\n", "1:12", "no YAML tags"),
    "second-document": ("devmatrix: 1\n---\ndevmatrix: 1\n", "2:1", "second YAML document"),
    "latin-1": ("devmatrix: 1\n# größe\n".encode("latin-1"), "2:5", "save it as UTF-8"),
    "repeated-key": ("devmatrix: 1\nrules:\nrules:\n", "3:1", "the first is on line 2"),
    "cut-utf-16": ("devmatrix: 1\n".encode("utf-16")[:-1], "1:13", "save it as UTF-8"),
    "control": ("devmatrix: 1\n\x1a", "2:1", "control character U+001A"),
    "no-break-space": ("devmatrix:\xa01\nrules: []\n", "1:11", "no-break space"),
    "markdown": ("```yaml\ndevmatrix: 1\n", "1:1", "Markdown"),
    "bad-escape": ('devmatrix: 1\ndevices: "\\UFFFFFFFF"\n', "2", "not valid YAML"),
    "empty": ("", "1:1", "the file is empty"),
    "only-comments": ("# soon\n", "1:1", "the file is empty"),
    "foreign": ("- a\n- b\n", "1:1", "not a matrix"),
    "no-version": ("rules: []\n", "1:1", "'devmatrix: 1'"),
    "newer": ("devmatrix: 2\nnovelty: 1\n", "1:12", "upgrade pytest-devmatrix"),
    "odd-version": ("devmatrix: one\n", "1:12", "unknown format version 'one'"),
    "unclosed": ("devmatrix: 1\ndevices: [numpy\nrules: []\n", "3:6", "starts on line 2"),
    "own-alias": ("devmatrix: 1\ndevices: &a [*a]\n", "2:14", "inside its own anchor"),
    "bad-merge": ("devmatrix: 1\n<<: text\n", "2:5", "merges mappings only"),
    "list-as-key": ("devmatrix: 1\n[a]: b\n", "2:1", "a key must be a name"),
    "large": ("devmatrix: 1\n#" + "x" * 2**23, "1:1", "larger than 8 MiB"),
    "deep": ("devmatrix: 1\nrules: " + "[" * 65 + "]" * 65, "2:71", "more than 64 levels"),
    "endless": ("devmatrix: 1\nrules: " + "[" * 100_000, "2", "more than 64 levels"),
    "deep-by-aliases": (TOWER, "65:12", "more than 64 levels"),
    "alias-bomb": (BOMB, "7:45", "more than a million nodes"),
}


@pytest.mark.parametrize("name", UNREADABLE)
def test_an_unreadable_file_gets_one_placed_message(name):
    text, place, message = UNREADABLE[name]
    [problem] = problems(text)
    assert problem.startswith(f"devmatrix.yaml:{place}:")
    assert message in problem


def test_no_truncation_of_a_file_gives_any_other_error():
    outcomes = set()
    for length in range(0, len(CLEAN), 3):
        try:
            outcomes.add(type(loads(CLEAN[:length])).__name__)
        except Exception as error:
            outcomes.add(type(error).__name__)
    assert outcomes == {"Matrix", "MatrixError"}
