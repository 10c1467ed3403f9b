"""The patch removes checks and nothing else, and git applies it."""

from pathlib import Path
from textwrap import dedent, indent

import pytest

OLD = "driver.get_build_version() < 402"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("# why\nif HIP:\n    return\n\nrun()  # it", "run()  # it"),
        ("# why\nif HIP:\n    return\nrun()", "# why\nrun()"),
        ("n = 1\n\nif HIP:\n    skip()\n\nif OLD:\n    skip()\n\nrun()", "n = 1\n\nrun()"),
        ("if HIP: return", "pass"),
        ("if HIP:\n    skip()\nelif n:\n    run()", "if n:\n    run()"),
        ("if n:\n    skip()\nelif HIP:\n    skip()\nrun()", "if n:\n    skip()\nrun()"),
        ("if HIP:\n    skip()\nelse:\n    # go\n    run()", "# go\nrun()"),
        ("if not HIP:\n    run('''a\n        b''')\nelse:\n    skip()", "run('''a\n    b''')"),
        ("if HIP: skip()\nelse: run()", "run()"),
        ("if n:\n    a()\nelif OLD:\n    b()\nelse:\n    c()", "if n:\n    a()\nelse:\n    c()"),
        (
            "if n:\n    a()\nelif not OLD:\n    b()\nelse:\n    c()",
            "if n:\n    a()\nelse:\n    b()",
        ),
        (
            "if HIP:\n    v = driver.get_build_version()\n    if v < 400:\n        skip()\nrun()",
            "run()",
        ),
        ("for n in N:\n    if OLD:\n        continue", "for n in N:\n    pass"),
        ("run(1e-3 if OLD else 1e-6, 'é')", "run(1e-6, 'é')"),
        ("x = (1 if OLD else\n     2 +\n     3)", "x = ((2 +\n     3))"),
        ("if OLD:\n    yield", "if OLD:\n    yield"),
        ("if HIP and mystery():\n    skip()", "if HIP and mystery():\n    skip()"),
    ],
)
def test_a_body_before_and_after(project, before, after):
    def whole(body):
        body = body.replace("HIP", "runtime.is_hip").replace("OLD", OLD)
        return f"def test_it(n):\n{indent(body.replace('skip()', 'pytest.skip()'), '    ')}\n"

    expected = whole(after).replace("a\n        b", "a\n            b")
    assert project.write(whole(before)).supporting().patched() == expected


def test_a_todo_moves_into_its_rule_with_its_link(project):
    project.write("""
        # About the test.
        # TODO(ann): retry on ROCm 8, see https://example.org/7.
        @pytest.mark.skipif(
            runtime.is_hip,  # noqa
            reason='no "sort": yet')
        @pytest.mark.slow
        def test_it(): ...
    """)
    (rule,) = project.rules()
    assert (
        rule["reason"] == 'no "sort": yet (TODO(ann): retry on ROCm 8, see https://example.org/7.)'
    )
    assert rule["link"] == "https://example.org/7"
    assert project.patched() == "# About the test.\n@pytest.mark.slow\ndef test_it(): ...\n"


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "latin-1", "shift_jis"])
@pytest.mark.parametrize("last", ["", "\n"])
def test_encodings_and_line_ends_survive(project, encoding, end, last):
    word = "値" if encoding == "shift_jis" else "é"
    head = dedent(f"""\
        # coding: {encoding.removesuffix("-sig")}
        from cupy.cuda import runtime  # noqa
        def test_it():
        \tx = '{word}\f'
        """)
    check = f"\tif runtime.is_hip: return  # {word}\n"
    tail = f"\ty = '{word}', 1 if runtime.runtimeGetVersion() < 9000 else 2{last}"
    path = Path(f"test {word}.py")
    path.write_bytes((head + check + tail).replace("\n", end).encode(encoding))
    project.supporting().apply()
    assert path.read_bytes() == f"{head}\ty = '{word}', 2{last}".replace("\n", end).encode(encoding)


@pytest.mark.parametrize(
    ("marks", "left"),
    [
        ("[(SKIP), slow]", "[slow]"),
        ("((SKIP), slow)", "(slow)"),
        ("(slow, SKIP)", "(slow,)"),
        ("[slow, SKIP]", "[slow]"),
    ],
)
def test_a_mark_goes_with_its_own_brackets(project, marks, left):
    source = "@pytest.mark.parametrize('n', [pytest.param(1, marks={})])\ndef test(n): ..."
    skip = "pytest.mark.skipif(runtime.is_hip, reason='r')"
    assert project.write(source.format(marks.replace("SKIP", skip))).patched() == source.format(
        left
    )


def test_a_chain_of_calls_keeps_its_brackets(project):
    project.supporting().write("x = 1 if driver.get_build_version() < 402 else (a()\n    .b())\n")
    assert project.patched() == "x = (a()\n    .b())\n"
