"""The key ``listed_in``: reading both kinds of list, matching them, and deleting their lines."""

import codecs
import json
import random

import jsonschema
import pytest
import yaml
from support.auditing import Scratch
from support.matrices import CPU, ROCM, cell, device, holds, matrix_of, problems, text_of

from pytest_devmatrix.lint.check import review
from pytest_devmatrix.matrix import load
from pytest_devmatrix.matrix.reading.schema import json_schema

LISTED = "when: {listed_in: skips}, status: unsupported"


@pytest.fixture
def skips(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "skips"


def is_listed(id, on=CPU):
    return holds("{listed_in: skips}", cell(id, on))


def the_list():
    (listing,) = matrix_of(LISTED).lists
    return listing


def disabled(*keys, platforms=()):
    return json.dumps({key: ["link", list(platforms)] for key in keys}, indent=2)


@pytest.mark.parametrize(
    ("line", "named", "other"),
    [
        ("a/t.py::f", "a/t.py::f[1]", "a/t.py::ff"),
        ("a/t.py::f[__add__(x1, x2)]", "a/t.py::f[__add__(x1, x2)]", "a/t.py::f[__add__(x, s)]"),
        ("a/t.py", "a/t.py::T::f", "a/t.pyi::f"),
        ("./a/", "a/b/t.py::f", "ab/t.py::f"),
        ("a\\t.py::T", "a/t.py::T::f", "a/t.py::TT::f"),
        ("  t.py::f \t# see [1]", "t.py::f", "t.py::g"),
        ("t.py::f[a #b]  # why", "t.py::f[a #b]", "t.py::f[a]"),
        ("t.py::f[a #b]", "t.py::f[a #b]", "t.py::f[a]"),
        ("t.py::f[x*y]", "t.py::f[x*y]", "t.py::f[x**y]"),
        ("t.py::*_jit_*", "t.py::T::test_jit_cpu", "u.py::T::test_jit_cpu"),
        ("*::f", "a/t.py::f[1]", "a/t.py::g"),
        ("t.py::T_param_0_{s=(3, 3)}::f", "t.py::T_param_0_{s=(3, 3)}::f", "t.py::T::f"),
    ],
)
def test_a_line_names_a_test_and_all_below_it(skips, line, named, other):
    skips.write_text(f"# {other}\n\n{line}\n")
    assert is_listed(named)
    assert not is_listed(other)


def test_json_matches_the_tests_that_pytorch_itself_disables(skips, monkeypatch):
    common = pytest.importorskip("torch.testing._internal.common_utils")
    rng = random.Random(0)
    suffixes = ["", "_cpu", "_npu", "_float32", "_cpu_bool", "_npu_int8", "_cpu_int8_int8"]
    suffixes += ["_cpu_complex32", "_cpu_uint16", "_cpu_bfloat16", "_[1]_cpu_int64"]
    methods = [name + suffix for name in ("test_a", "test_ab") for suffix in suffixes]
    classes = ["TestA", "TestACPU", "TestAB", "TestB", "Test_v1.2CPU"]
    platforms = ["linux", "mac", "win", "rocm", "xpu", "asan", "slow", "dynamo", "", "A2"]
    forms = ["{} (__main__.{})", "{} (jit.test_x.{})", "{}  ({})", "{}({})", "{} ( main .{})"]
    outcomes = set()
    for _ in range(20):
        keys = (rng.choice(forms).format(*map(rng.choice, (methods, classes))) for _ in range(12))
        data = {key: ["link", rng.sample(platforms, rng.randint(0, 2))] for key in keys}
        skips.write_text(json.dumps(data))
        monkeypatch.setattr(common, "disabled_tests_dict", data)
        matrix = matrix_of(LISTED)
        here = device("torch-cpu", os="linux" if common.IS_LINUX else "macos")
        for name, method in ((name, method) for name in classes for method in methods):
            test = type(name, (), {"_testMethodName": method})()
            try:
                common.check_if_enable(test)
                is_disabled = False
            except common.unittest.SkipTest:
                is_disabled = True
            outcomes.add(is_disabled)
            ours = matrix.verdict(cell(f"t.py::{name}::{method}", here)).status.skips
            assert ours == is_disabled, (name, method, data)
    assert outcomes == {True, False}


@pytest.mark.parametrize(
    ("platform", "on", "variables", "expected"),
    [
        ("rocm", ROCM, {}, True),
        ("rocm", ROCM, {"ROCM": "0"}, False),
        ("xpu", device("torch-xpu"), {}, True),
        ("win", device(os="windows"), {}, True),
        ("slow", CPU, {"SLOW": "1"}, True),
        ("dynamo_wrapped", CPU, {"INDUCTOR": "1"}, True),
        ("inductor", CPU, {"DYNAMO": "1"}, False),
    ],
)
def test_platforms_follow_the_device_and_pytorchs_variables(
    skips, monkeypatch, platform, on, variables, expected
):
    for name, value in variables.items():
        monkeypatch.setenv(f"PYTORCH_TEST_WITH_{name}", value)
    skips.write_text(disabled("test_a (__main__.T)", platforms=[platform]))
    assert is_listed("t.py::T::test_a", on) == expected


def test_a_path_starts_at_the_file_that_has_it_and_unless_takes_one_too(skips):
    (folder := skips.parent / "ci").mkdir()
    (folder / "all.txt").write_text("t.py")
    skips.write_text("t.py::fixed")
    rule = "when: {listed_in: [all.txt, ../skips]}, unless: {listed_in: ../skips}, status: skip"
    (folder / "m.yaml").write_text(text_of(rule))
    matrix = load([folder], root=skips.parent)
    assert matrix.verdict(cell("t.py::f")).rules
    assert not matrix.verdict(cell("t.py::fixed")).rules
    jsonschema.validate(yaml.safe_load(text_of(rule)), json_schema(matrix))


def test_an_axis_of_the_same_name_keeps_its_meaning():
    assert holds("{listed_in: a}", cell(listed_in="a"), head="axes: {listed_in: [a, b]}")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "devmatrix.yaml:3:32: no such file: 'skips'"),
        (b"t.py::f\nt.py::caf\xe9\n", "skips:2:10: byte 0xE9 is not valid UTF-8"),
        (b"t.py::f\n\n***\n", "skips:3:1: '***' is not a test id"),
        (b"FAILED t.py::f - assert 0\n", "skips:1:1: 'FAILED t.py::f - assert 0' is not a test id"),
        (b'skips = {\n"t.py": ("test_a",),\n}\n', "skips:1:1: 'skips = {' is not a test id"),
        (b'{\n"a (T)": ["", []],\n}', "this is not valid JSON"),
        (b'{"a (T)": ["", []],\n "b (T)": 1.5}', "skips:2:2: 'b (T)' needs a link and a list"),
        (b'["t.py::f"]', "skips:1:1: a list in JSON is an object"),
        pytest.param(b"[" * 100_000, "skips:1:1: a list in JSON is an object", id="deep"),
    ],
)
def test_a_list_that_cannot_be_read_is_a_mistake_at_its_place(skips, content, message):
    if content is not None:
        skips.write_bytes(content)
    (problem,) = problems(text_of(LISTED))
    assert message in problem


def test_a_folder_a_huge_file_and_a_list_in_a_capability_are_refused(skips):
    assert "is a folder" in problems(text_of("when: {listed_in: .}, status: skip"))[0]
    skips.touch()
    head = "capabilities: {c: {needed_by: {listed_in: skips}}}"
    assert "write a label" in problems(text_of(head=head))[0]
    with skips.open("wb") as file:
        file.truncate(65 * 2**20)
    assert "larger than 64 MiB" in problems(text_of(LISTED))[0]


def test_the_digest_covers_what_a_list_says_and_not_how(skips):
    def digest(text):
        skips.write_text(text)
        return matrix_of(LISTED).digest

    assert digest("a.py\nb.py") == digest("# why\r\nb.py\r\n./a.py  # too\r\n") != digest("a.py")
    assert digest(disabled("a (T)", "b (T)")) == digest(disabled("b (T)", "a (T)"))
    assert digest(disabled("a (T)")) != digest(disabled("a (T)", platforms=["rocm"]))


def test_check_reasons_about_lists_by_their_files(skips):
    skips.write_text("")
    (skips.parent / "other").write_text(disabled("a (T)", "b (T)", platforms=["A2", ""]))
    matrix = matrix_of(
        LISTED,
        "when: {listed_in: ./skips, dtype: half}, status: unsupported",
        "when: {listed_in: other}, status: unsupported",
        "when: {listed_in: other}, unless: {listed_in: other}, status: crashes",
    )
    (covered, never), (warning,) = review(matrix, None)
    assert "'r1' is covered by 'r0'" in covered
    assert "'r3' can never match" in never
    assert warning.startswith("other:2: PyTorch knows no platform 'A2', so it is ignored on 2")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_deleting_lines_leaves_every_other_byte(skips, encoding, end):
    lines = ["# é", "t.py::a  # why", "", "  t.py::b\t", "./t.py::a", "t.py::c"]
    skips.write_bytes(end.join(lines).encode(encoding))
    listing = the_list()
    assert listing.cited(["t.py::c", "t.py::b"]) == ["skips:4: t.py::b", "skips:6: t.py::c"]
    left = end.join(["# é", "", "  t.py::b\t", ""]).encode(encoding)
    assert listing.source.encode(listing.without({"t.py::a", "t.py::c"})) == left


@pytest.mark.parametrize(
    "layout",
    [
        lambda pairs: "{" + ", ".join(f'"{k}": {json.dumps(v)}' for k, v in pairs) + "}",
        lambda pairs: json.dumps(dict(pairs), indent="\t") + "\n",
        lambda pairs: "{\r\n" + ",\r\n".join(f'  "{k}" : ["}},", []]' for k, _ in pairs) + "\r\n}",
    ],
)
@pytest.mark.parametrize("gone", ["a", "b", "d", "cd", "acd"])
def test_json_less_some_keys_is_as_if_they_had_never_been_written(skips, layout, gone):
    pairs = [(f"{name} (T)", ["", ["linux"]]) for name in "abcd"]
    skips.write_bytes(codecs.BOM_UTF8 + layout(pairs).encode())
    listing = the_list()
    expected = layout([pair for pair in pairs if pair[0][0] not in gone])
    after = listing.source.encode(listing.without({f"{name} (T)" for name in gone}))
    assert after == codecs.BOM_UTF8 + expected.encode()


def test_a_repeated_key_goes_everywhere_and_json_may_end_up_empty(skips):
    skips.write_text('{\n "a (T)": ["", ["win"]],\n "\\u0061 (T)": ["", []]\n}\n')
    assert is_listed("t.py::T::a")
    assert the_list().without({"a (T)"}) == "{\n}\n"


@pytest.fixture
def scratch(tmp_path):
    scratch = Scratch(tmp_path)
    scratch.tests("""
        @pytest.mark.parametrize("n", [1, 2])
        def test_a(n): pass
        class TestB:
            def test_b(self): pass
    """)
    scratch.matrix({"listed": LISTED})
    return scratch


def test_check_reports_each_line_that_matches_nothing_and_a_run_the_first(scratch):
    scratch.tests('pytest.importorskip("not_here")', "test_optional.py")
    lines = ["test_it.py::test_a[1]", "test_it.py::test_a[3]", "test_it.py::test_x", "gone.py"]
    scratch.write("skips", "\n".join([*lines, "test_optional.py::test_c"]))
    scratch.write("npu", "test_it.py::test_made_only_there")
    scratch.matrix({"listed": LISTED, "npu": "when: {listed_in: npu, platform: gpu}, status: skip"})
    run = scratch._run("pytest", pytest.main, ["--dm-results=r.jsonl", "-p", "devmatrix"])
    assert "skips:2: 'test_it.py::test_a[3]' matches nothing" in run.stdout
    assert "lists all 2 such lines" in run.stdout
    done = scratch.devmatrix("check", "--results", "r.jsonl")
    places = [line.partition(" '")[0] for line in done.stdout.splitlines() if "nothing" in line]
    assert places == ["skips:2:", "skips:3:", "skips:4:", "warning: skips:5:"]
    assert done.returncode == 1


@pytest.mark.parametrize(
    ("line", "meant"),
    [
        ("test_b", "*::test_b"),
        ("TestB.test_b", "*::TestB::test_b"),
        ("test_it.TestB.test_b", "*::TestB::test_b"),
    ],
)
def test_a_run_warns_of_a_list_of_bare_or_dotted_names(scratch, line, meant):
    scratch.write("skips", f"{line}\n")
    run = scratch._run("pytest", pytest.main, ["-p", "devmatrix"])
    assert f"skips:1: {line!r} matches nothing; did you mean {meant!r}?" in run.stdout


def test_explain_gives_the_line_that_matches_or_is_for_other_platforms(scratch):
    scratch.write("skips", "# why\ntest_it.py::test_a[2]\n")
    shown = scratch.devmatrix("explain", "test_it.py::test_a").stdout
    assert "listed: skips:2: test_it.py::test_a[2]" in shown
    assert "it wants listed_in: skips, but no line there names this test" in shown
    scratch.write("skips", disabled("test_b (__main__.TestB)", platforms=["rocm"]))
    shown = scratch.devmatrix("explain", "test_it.py::TestB").stdout
    assert "skips:2 is for other platforms" in shown


def test_a_broken_test_that_passes_fails_with_its_line(scratch):
    scratch.write("skips", "\ntest_it.py::TestB\n")
    scratch.matrix({"listed": "when: {listed_in: skips}, status: broken"})
    status, cells = scratch.pytest()
    assert status == 1
    assert cells["TestB::test_b"]["failure"]["message"].endswith("skips:2: test_it.py::TestB")


@pytest.mark.parametrize(
    ("rule", "line", "status"),
    [
        (LISTED, "test_bad.py", 0),
        (LISTED, "test_bad.py::test_one", 2),
        ("when: {test: test_bad.py}, unless: {listed_in: skips}, status: skip", "test_it.py", 0),
        ("when: {test: test_bad.py}, unless: {listed_in: skips}, status: skip", "*::test_one", 2),
    ],
)
def test_a_module_need_not_import_only_if_all_of_it_is_skipped(scratch, rule, line, status):
    scratch.tests("import not_here", "test_bad.py")
    scratch.write("skips", line)
    scratch.matrix({"listed": rule})
    assert scratch.pytest()[0] == status
