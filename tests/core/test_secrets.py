import json
import os
import random
import re
import reprlib
import shlex
import subprocess
from urllib.parse import quote

import pytest

from pytest_devmatrix.core.secrets import secrets_in

TOKEN = "hf_Zq81LmT0aXv93KdPwe7RbNc52YsUgJ4o"
AWKWARD = "pä'ss\\\"w rd&1"
SECRETS = secrets_in({"API_TOKEN": TOKEN, "DB_PASSWORD": AWKWARD})


@pytest.mark.parametrize(
    "name",
    ["HF_TOKEN", "SECRET", "db_password", "AWS_ACCESS_KEY_ID", "apiKey", "MYSQL_PWD", "KEY2"],
)
def test_a_whole_word_marks_a_secret(name):
    assert secrets_in({name: TOKEN}).mask(f"bad {TOKEN}!") == f"bad <${name}>!"


@pytest.mark.parametrize(
    "environ",
    [
        {"TOKENIZERS_PARALLELISM": "false-or-true"},
        {"MONKEY": TOKEN, "KEYBOARD": TOKEN, "PWD": TOKEN, "PATH": TOKEN},
        {"API_TOKEN": "7-chars"},
        {"CACHE_KEY": "torch-cuda", "LIBRARY_KEY": "tensorflow", "DTYPE_KEY": "bfloat16"},
        {"BUILDKITE_STEP_KEY": "unit-tests", "BUILDKITE_GROUP_KEY": "accelerators"},
        {"MAX_TOKENS": "100000000", "KEY": "-1.2345678e-3"},
    ],
)
def test_other_variables_are_no_secrets(environ):
    assert not secrets_in(environ)


@pytest.mark.parametrize(
    "escape",
    [
        str,
        repr,
        ascii,
        json.dumps,
        shlex.quote,
        quote,
        re.escape,
        lambda text: repr(text.encode()),
        lambda text: text.encode("unicode_escape").decode(),
        lambda text: repr(json.dumps(text)),
        lambda text: json.dumps(repr(text)),
    ],
)
def test_an_escaped_secret_is_masked(escape):
    masked = SECRETS.mask(escape(AWKWARD))
    assert re.fullmatch(r"""b?['"]*<\$DB_PASSWORD(~\d+)?>['"]*""", masked)
    assert SECRETS.unmask(masked) == escape(AWKWARD)


def test_a_secret_that_was_cut_short_is_masked():
    assert SECRETS.mask(reprlib.repr(TOKEN)) == "'<$API_TOKEN@0-12>...<$API_TOKEN@22-35>'"
    assert SECRETS.mask(f"bad token {TOKEN}"[:30]) == "bad token <$API_TOKEN@0-20>"


def test_each_line_of_a_key_is_masked():
    lines = [random.Random(n).randbytes(32).hex() for n in range(30)]
    secrets = secrets_in({"SSH_KEY": "\n".join(lines) + "\n"})
    assert all(re.fullmatch(r"\+ <\$SSH_KEY@[\d-]+>", secrets.mask(f"+ {x}")) for x in lines)


def test_what_only_resembles_a_secret_is_kept():
    secrets = secrets_in({"PASSWORD": "test_password", "KEY": "/home/runner/work/project/key.pem"})
    text = "/home/runner/work/project/test_passes.py"
    assert secrets.mask(text) == text


def test_texts_that_differ_still_differ_and_can_be_restored():
    rng = random.Random(0)
    pieces = [TOKEN, TOKEN[:20], TOKEN[5:30], AWKWARD, quote(AWKWARD), repr(AWKWARD), "-", "..."]
    for _ in range(500):
        text = "".join(rng.choices(pieces, k=rng.randint(1, 4)))
        masked = SECRETS.mask(text)
        assert TOKEN[8:20] not in masked
        assert AWKWARD not in masked
        assert SECRETS.unmask(masked) == text
        assert SECRETS.mask(masked) == masked


def test_secrets_that_overlap_are_both_masked():
    secrets = secrets_in({"A_KEY": "abcdefgh-12", "B_KEY": "gh-12-stuvwxyz", "C_KEY": "abcdefgh"})
    assert secrets.mask("abcdefgh-12-stuvwxyz abcdefgh") == "<$A_KEY><$B_KEY> <$C_KEY>"


def test_a_shell_and_a_script_read_the_variable(monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", AWKWARD)
    text = f"it's [{AWKWARD}]"
    word, expression = SECRETS.for_shell(text), SECRETS.for_python(text)
    assert "w rd" not in word + expression
    assert subprocess.check_output(f"printf %s {word}", shell=True, text=True) == text
    assert eval(expression, {"secret": os.getenv}) == text
    assert SECRETS.for_shell(quote(AWKWARD)) is None
