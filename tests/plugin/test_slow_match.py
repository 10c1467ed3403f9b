"""A rule's ``match`` that would search for ever."""

import random
import re
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest

from pytest_devmatrix.cli import main
from pytest_devmatrix.matrix.verdicts import timed_search

SLOW = r"(.|..|...)+\d\d"
SENTENCE = "the kernel gave up on this input because it has too many dimensions"


@pytest.fixture(autouse=True)
def short_limit(monkeypatch):
    monkeypatch.setattr(timed_search, "LIMIT_SECONDS", 0.1)
    monkeypatch.setattr(timed_search, "_too_slow", set())


def test_the_cell_fails_with_the_rule_s_name_and_the_run_goes_on(pytester, capsys):
    pytester.makefile(
        ".yaml",
        devmatrix=f"""
        devmatrix: 1
        devices: [numpy]
        rules:
          - {{id: slow, when: {{marker: slow}}, status: broken, match: '{SLOW}', reason: r}}
          - {{id: block, when: {{op: lu}}, status: broken, match: '{SLOW}', reason: r}}
          - {{id: any, when: {{test: '*::test_block'}}, status: broken, reason: r}}
          - {{id: fine, when: {{test: '*::test_fine'}}, status: broken, match: dim.+, reason: r}}
        """,
    )
    pytester.makeini("[pytest]\nmarkers = slow")
    pytester.makepyfile(f"""
        import pytest
        from pytest_devmatrix import expect

        @pytest.mark.slow
        def test_whole(): raise ValueError({SENTENCE!r})
        def test_block():
            with expect(op="lu"): raise ValueError({SENTENCE!r})
        def test_fine(): raise ValueError({SENTENCE!r})
    """)
    result = pytester.runpytest("-p", "devmatrix")
    result.assert_outcomes(failed=2, xfailed=1)
    result.stdout.fnmatch_lines(
        [f"E*{SENTENCE}", "devmatrix.yaml:4: rule 'slow': its 'match'*", "*rule 'block': its*"]
    )
    timed_search._too_slow.clear()
    capsys.readouterr()
    assert main(["check"]) == 1
    assert re.findall(r"rule '(\w+)': its 'match'", capsys.readouterr().out) == ["slow", "block"]


def test_check_tries_only_the_patterns_that_can_be_slow(pytester, monkeypatch):
    harmless, risky = ["not implemented", "no .* for .*", "a|b"], [SLOW, r".*.*.*\d", r".{0,9}.+.?"]
    rules = "".join(
        f"- {{id: r{n}, when: {{op: lu}}, status: broken, match: '{each}', reason: r}}\n"
        for n, each in enumerate([*harmless, *risky])
    )
    pytester.makefile(".yaml", devmatrix=f"devmatrix: 1\nrules:\n{rules}")
    tried = []
    monkeypatch.setattr(timed_search, "search", lambda pattern, text: tried.append(pattern.pattern))
    assert main(["check"]) == 0
    assert tried == risky


def test_the_limit_holds_outside_the_main_thread():
    with ThreadPoolExecutor(1) as thread, pytest.raises(TimeoutError):
        thread.submit(timed_search.search, re.compile(SLOW), SENTENCE).result()


PIECES = r"""
    a e . { } {e} {d} {i<=1} {1<e} {2} {,} {1,} {} [ [^ ] [: :] [:alpha:] [:digit:] -- && || -
    \\ \[ \{ \w \d \s \b ( ) (?: (?= (?i) | * + ? ^ $ , : 1 \N{COLON} \xe9
"""


def test_a_pattern_means_what_it_does_to_re():
    rng = random.Random(0)
    answers = []
    while len(answers) < 3000:
        written = "".join(rng.choices(PIECES.split(), k=rng.randint(1, 5)))
        try:
            with warnings.catch_warnings(action="ignore"):
                pattern = re.compile(written)
        except re.error:
            continue
        for text in (written, "".join(rng.choices("ae1:[]{}- \xe9\udcff", k=4))):
            answers.append(timed_search.search(pattern, text))
            assert answers[-1] == bool(pattern.search(text)), (written, text)
    assert 0.1 < sum(answers) / len(answers) < 0.9
