"""The options of ``devmatrix scan``, and what it does with bad input."""

import json
import sys
from pathlib import Path

import pytest

from pytest_devmatrix import matrix

SUITE = """
def test_a():
    if runtime.is_hip and mystery():
        pytest.skip('odd')
def test_b():
    if runtime.is_hip:
        return
@pytest.mark.skipif(runtime.runtimeGetVersion() < 11020, reason='old')
def test_c(): ...
"""


def test_the_summary_lists_the_dead_and_the_silent_first(project):
    lines = project.write(SUITE).supporting().run().splitlines()
    assert lines[0] == "3 vendor checks in 1 of 1 file"
    assert lines[-3:] == [
        "test_it.py:8: dead: runtime.runtimeGetVersion() < 11020",
        "test_it.py:6: convertible, silent: runtime.is_hip",
        "test_it.py:3: manual: runtime.is_hip and mystery()  "
        '[it calls `mystery`; use require("a")]',
    ]


def test_the_json_has_its_format(project):
    data = json.loads(project.write(SUITE).run("--json"))
    assert data["format"] == 1
    assert data["checks"][1] == {
        "file": "test_it.py",
        "line": 6,
        "verdict": "convertible",
        "silent": True,
        "test": "test_it.py::test_b",
        "condition": "runtime.is_hip",
        "reason": "",
        "why": "a rule holds it exactly",
    }


@pytest.mark.parametrize(
    "source", ["def test():\n    if on_npu(2): pytest.skip()", "@skip_on_npu\ndef test(): ..."]
)
def test_the_vocabulary_that_the_summary_shows_teaches_the_name(project, source):
    shown = project.write(source).run().partition("For example:\n")[2]
    assert project.checks() == []
    Path("words.yaml").write_text(shown)
    assert project.conditions("--vocabulary", "words.yaml") == [({"platform": "rocm"}, None)]


def test_a_users_entry_wins_and_takes_arguments(project):
    Path("words.yaml").write_text(
        "conditions:\n  runtime.is_hip: {arch: gfx9*}\n  rocm_below(v): {rocm: <$v}\n"
        "values:\n  firmware(): {rocm: {facts: {firmware: [100, 1]}}}\n"
    )
    for condition, when in {
        "runtime.is_hip": {"arch": "gfx9*"},
        "rocm_below((6, 2))": {"rocm": "<6.2"},
        "firmware() < 304": {"platform": "rocm", "facts": {"firmware": "<3.4"}},
    }.items():
        project.write(f"def test():\n    if {condition}: pytest.skip()")
        assert project.conditions("--vocabulary", "words.yaml") == [(when, None)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "words.yaml: it is empty"),
        ("vocabulary: 2", "words.yaml:1:13: this release reads version 1"),
        ("condition: {}", "did you mean 'conditions'?"),
        ("conditions: {a: {platform: rcom}}", "words.yaml:1:28: unknown platform 'rcom'"),
        ("conditions:\n  a(x): {rocm: $y}", "unknown argument 'y'"),
        ("conditions:\n  a b: {platform: rocm}", "bad name 'a b'"),
        ("skips: {a: true}", "must be a mapping"),
        ("values: {a: {cuda: {cuda: [0]}}}", "give weights"),
    ],
)
def test_a_mistake_in_a_vocabulary_is_named(project, text, message):
    Path("words.yaml").write_text(text)
    project.run("--vocabulary", "words.yaml", exits=4)
    assert message in project.errors


def test_the_baseline_fails_only_on_new_checks(project):
    Path("known.json").write_text(project.write(SUITE).run("--json"))
    moved = "# a\n# b\n" + SUITE.replace("runtime.is_hip:", "(runtime.is_hip):")
    assert "no new vendor checks" in project.write(moved).run("--baseline", "known.json")
    project.write(SUITE.replace("return", "return\n    if runtime.is_hip:\n        pytest.skip()"))
    assert "test_it.py:8: " in project.run("--baseline", "known.json", exits=1)


def test_the_baseline_fails_if_a_file_cannot_be_read(project):
    Path("known.json").write_text(project.write(SUITE).run("--json"))
    project.write("def test(:", "test_new.py")
    assert "no new" not in project.run("--baseline", "known.json", exits=1)
    assert "test_new.py:2" in project.errors


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "not JSON"), ("[]", "not a list of checks"), ('{"format": 2}', "format 2 is newer")],
)
def test_a_bad_baseline_is_refused(project, text, message):
    Path("known.json").write_text(text)
    project.run("--baseline", "known.json", exits=4)
    assert message in project.errors


def test_a_file_that_does_not_parse_is_named_and_passed_over(project):
    broken = {
        "old.py": b"print 'x'",
        "bytes.py": b"\n\nx = '\xff'",
        "zero.py": b"\0",
        "codec.py": b"# coding: nothing",
        "deep.py": b"x = " + b"not " * 5000 + b"1",
    }
    for name, data in broken.items():
        Path(name).write_bytes(data)
    Path("gone.py").symlink_to("nowhere.py")
    assert len(project.write(SUITE).checks()) == 3
    assert all(f"passed over {name}" in project.errors for name in (*broken, "gone.py"))


def test_nothing_is_imported_run_or_edited(project):
    trap = "open('ran', 'w')\n"
    Path("pytest.ini").write_text("[pytest]\naddopts = -p plugin\npythonpath = .\n")
    for name in ("conftest.py", "plugin.py", "test_it.py"):
        project.write(trap + SUITE, name)
    before = Path("test_it.py").read_bytes()
    project.run("--diff", "--rules", "rules.yaml")
    assert not Path("ran").exists()
    assert Path("test_it.py").read_bytes() == before


def test_rules_are_grouped_and_load_beside_the_projects_own(project):
    skip = "@pytest.mark.skipif(runtime.is_hip, reason={!r})\ndef test_{}(): ...\n"
    project.write(skip.format("x", "a") + skip.format("x", "b") + skip.format("x!\n- y: [", "c"))
    project.supporting("rules: [{id: rocm-x, when: {cuda: '9'}, status: skip, reason: mine}]")
    assert [rule["when"]["source"] for rule in project.rules()] == [
        ["test_it.py::test_a", "test_it.py::test_b"],
        "test_it.py::test_c",
    ]
    assert len(matrix.load(["devmatrix.yaml", "rules.yaml"], root=Path()).project_rules) == 3


def test_a_note_says_when_the_matrix_does_not_include_the_rules(project):
    project.write(SUITE).supporting().run("--rules", "rules.yaml")
    assert "rules.yaml does nothing until" in project.errors
    project.supporting("include: rules.yaml").run("--rules", "rules.yaml")
    assert "does nothing" not in project.errors


def test_rules_never_replace_a_matrix_or_the_only_record_of_a_check(project):
    project.write(SUITE).supporting().run("--rules", "devmatrix.yaml", exits=4)
    assert "another kind" in project.errors
    project.run("--rules", "rules.yaml")
    project.apply("--rules", "rules.yaml")
    written = Path("rules.yaml").read_text()
    project.run("--rules", "rules.yaml", exits=4)
    assert "would be lost" in project.errors
    assert Path("rules.yaml").read_text() == written


def test_names_start_at_the_rootdir_wherever_the_scan_starts(project, monkeypatch):
    project.write(SUITE, "tests/unit/test_it.py").supporting()
    monkeypatch.chdir("tests")
    checks = json.loads(project.run("unit", "unit/test_it.py", "--json"))["checks"]
    assert [check["file"] for check in checks] == ["tests/unit/test_it.py"] * 3
    assert checks[2]["verdict"] == "dead"


def test_a_missing_path_is_refused(project):
    project.run("nowhere", exits=4)
    assert "nowhere: no such file or folder" in project.errors


def test_progress_shows_only_on_a_terminal(project, monkeypatch):
    for number in range(30):
        Path(f"test_{number}.py").touch()
    project.run()
    assert project.errors == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("FORCE_COLOR", "1")
    project.run()
    assert "reading" in project.errors


@pytest.mark.parametrize(
    ("library", "condition"),
    [
        ("cupy", "runtime.is_hip"),
        ("jax", "jtu.is_device_rocm()"),
        ("torch", "TEST_WITH_ROCM"),
        ("tensorflow", "test.is_built_with_rocm()"),
        ("tensorflow", "tf.test.is_gpu_available()"),
        ("mlx", "mlx.core.metal.is_available()"),
    ],
)
def test_the_rules_are_judged_for_the_device_of_the_library_asked(project, library, condition):
    cpu = "cpu, " * condition.endswith("is_gpu_available()")
    project.supporting(f"supported: {{platform: [{cpu}cuda, rocm, metal]}}")
    project.write(f"def test_it():\n    if {condition}: return").rules()
    assert matrix.load(["rules.yaml"], root=Path()).devices[0] in (library, f"{library}-gpu")


def test_a_vocabulary_names_only_devices_that_a_matrix_can(project):
    Path("words.yaml").write_text("vocabulary: 1\ndevices: [nope]\n")
    project.run("--vocabulary", "words.yaml", exits=4)
    assert "words.yaml:2:11: unknown device 'nope'" in project.errors


@pytest.mark.parametrize(
    ("condition", "reason", "name"),
    [
        ("not SM80OrLater", "bfloat16 is not supported", "bfloat16-not-supported"),
        ("runtime.is_hip", "the fp8 e5m2 KV cache can't", "rocm-fp8-e5m2-kv-cache-cant"),
        ("runtime.is_hip", "fp8 e5m2 KV cache not read here", "rocm-fp8-e5m2-kv-cache-not-read"),
        ("runtime.is_hip", "Skip for ROCm", "rocm-long-sort"),
        ("runtime.is_hip", "TODO(b/123)", "rocm-long-sort"),
    ],
)
def test_an_id_says_where_and_what(project, condition, reason, name):
    project.write(f"@unittest.skipIf({condition}, {reason!r})\ndef testLongSort(): ...")
    assert [rule["id"] for rule in project.rules()] == [name]


@pytest.mark.parametrize(
    ("condition", "rule"),
    [
        ("jtu.is_device_cuda() or jtu.is_device_rocm()", ({"platform": ["cuda", "rocm"]}, None)),
        ("TEST_CUDA and not jtu.is_device_cuda()", ({"platform": "rocm"}, None)),
        (
            "TEST_CUDA and not (not runtime.is_hip and SM89OrLater)",
            ({"platform": ["rocm", "cuda"]}, {"compute": ">=8.9"}),
        ),
    ],
)
def test_a_check_becomes_one_plain_rule_where_it_can(project, condition, rule):
    project.write(f"@unittest.skipIf({condition}, 'needs 8.9')\ndef test(): ...")
    assert project.conditions() == [rule]
    assert matrix.load(["rules.yaml"], root=Path()).project_rules
