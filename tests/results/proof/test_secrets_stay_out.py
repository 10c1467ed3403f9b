"""No file that a run or a command writes holds a secret of the environment."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from pytest_devmatrix import results
from pytest_devmatrix.results.roster import roster_of

TOKEN = "hf_Zq81LmT0aXv93KdPwe7RbNc52YsUgJ4o"
TESTS = """
TOKEN = os.environ.pop("API_TOKEN") if "POP" in os.environ else os.environ["API_TOKEN"]

@pytest.mark.parametrize("key", [TOKEN, os.environ["OTHER_KEY"], "m", TOKEN[:20], [TOKEN.encode()]])
def test_passes(key): pass

@pytest.mark.parametrize("key", [TOKEN])
def test_fails(key): assert key == "x"

def test_long(): raise RuntimeError("." * 1940 + " " + TOKEN + " " * 4000 + "!")

def test_skips(): pytest.skip(f"{TOKEN} has expired")
"""


def assert_no_secret(text, secret=TOKEN):
    assert [part for i in range(len(secret) - 7) if (part := secret[i : i + 8]) in text] == []


@pytest.fixture(autouse=True)
def _secrets(suite, monkeypatch):
    monkeypatch.setenv("API_TOKEN", TOKEN)
    monkeypatch.setenv("OTHER_KEY", "pä'ss\\\"w0rd-Xk29")
    suite.tests(TESTS)


def all_of(file):
    """The file's text, with the roster unpacked."""
    return Path(file).read_text() + str([roster_of(run) for run in results.read(file)])


@pytest.mark.parametrize("popped", [False, True])
def test_the_results_are_masked_and_still_prove_the_run(run, command, monkeypatch, popped):
    if popped:
        monkeypatch.setenv("POP", "1")
    file = run("r.jsonl", "-k", f"not {TOKEN}x", exits=1)
    assert_no_secret(all_of(file))
    assert "w0rd" not in all_of(file)
    [written] = results.read(file)
    assert len({cell.id for cell in written.cells}) == 8
    assert written.cells[0].params == {"key": "<$API_TOKEN>"}
    assert "every test ran exactly once, and 2 failed" in command("merge", file, exits=1)


def test_a_worker_masks_what_the_controller_does_not_know(suite, command, monkeypatch):
    monkeypatch.delenv("API_TOKEN")
    suite.tests(f"os.environ['API_TOKEN'] = {TOKEN!r}\n{TESTS}")
    suite.run_workers("-x", count=1)
    assert_no_secret(all_of("results.jsonl"))
    said = command("merge", "results.jsonl", exits=1)
    assert "unplanned" not in said
    assert "not the split" not in said


@pytest.mark.parametrize("split", ["tests", "files"])
def test_shards_agree_though_each_has_its_own_token(run, command, monkeypatch, capsys, split):
    def shards(*flags):
        for number, token in enumerate((TOKEN, f"z{TOKEN[:0:-1]}"), 1):
            monkeypatch.setenv("API_TOKEN", token)
            more = (f"--dm-shard={number}/2", f"--dm-split={split}", "-k", "passes")
            yield run(f"{number}.jsonl", *more, *flags)

    command("merge", *shards(), "--timings=t.json", exits=0)
    assert_no_secret(Path("t.json").read_text())
    files = list(shards("--dm-timings=t.json"))
    assert "100% timed" in capsys.readouterr().out
    assert "5 passed" in command("merge", *files, exits=0)


@pytest.mark.parametrize("split", ["tests", "files"])
def test_a_file_whose_name_holds_a_secret_is_run_whole(suite, run, command, monkeypatch, split):
    monkeypatch.setenv("DB_PASSWORD", "postgres")
    suite.tests("@pytest.mark.parametrize('n', range(4))\ndef test_n(n): pass", "test_postgres.py")

    def shards(*flags):
        more = ("test_postgres.py", f"--dm-split={split}", *flags)
        return [run(f"{number}.jsonl", f"--dm-shard={number}/2", *more) for number in (1, 2)]

    assert "4 passed" in command("merge", *shards(), "--timings=t.json", exits=0)
    timed = shards("--dm-timings=t.json")
    assert "4 passed" in command("merge", *timed, exits=0)
    assert all(results.read(file)[0].cells for file in timed)


def test_a_rule_on_a_masked_file_is_not_called_dead(suite, run, command, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "postgres")
    suite.tests("def test_n(): pass", "test_postgres.py")
    suite.matrix("when: {test: test_postgres.py}, status: skip")
    assert "no findings" in command("check", "--results", run("r.jsonl", exits=1), exits=0)


def test_a_device_keeps_its_name(run, command, monkeypatch):
    monkeypatch.setenv("CACHE_KEY", "numpy-cpu")
    file = run("r.jsonl", "--dm-device=numpy", "-k", "passes")
    assert "job numpy-cpu" in command("merge", file, exits=0)


def test_rules_still_see_the_secret(suite, run, capsys):
    suite.matrix(f"when: {{test: '*test_passes[{TOKEN}]'}}, status: skip")
    [written] = results.read(run("r.jsonl", "-k", "passes"))
    assert_no_secret(capsys.readouterr().out)
    assert [cell.id for cell in written.cells if cell.rules] == [
        "test_it.py::test_passes[<$API_TOKEN>]"
    ]


def test_the_rerun_command_reads_the_variable(run):
    [written] = results.read(run("r.jsonl", "-k", "fails", exits=1))
    assert_no_secret(written.cells[0].rerun)
    rerun = f"{sys.executable} -m {written.cells[0].rerun}"
    done = subprocess.run(rerun, shell=True, capture_output=True, text=True, check=False)
    assert "collected 1 item" in done.stdout
    assert done.returncode == 1


def test_a_secret_that_is_a_word_of_the_format_does_no_harm(suite, run, command, monkeypatch):
    for name, word in (("A_KEY", "supported"), ("B_KEY", "assertion"), ("C_KEY", "fingerprint")):
        monkeypatch.setenv(name, word)
    assert "exactly once, and 2 failed" in command("merge", run("r.jsonl", exits=1), exits=1)


def test_what_is_made_from_unmasked_results_is_masked(suite, run, command, monkeypatch):
    suite.tests(f"TOKEN = {TOKEN!r}\n{TESTS.split(chr(10), 2)[2]}")
    monkeypatch.delenv("API_TOKEN")
    file = run("r.jsonl", exits=1)
    assert TOKEN in all_of(file)
    monkeypatch.setenv("API_TOKEN", TOKEN)
    said = command("merge", file, "-o", "m.jsonl", "--timings=t.json", exits=1)
    assert "exactly once, and 2 failed" in said
    said += command("report", file, "-o", "r.md", exits=0)
    said += command("report", file, "-o", "r.html", exits=0)
    written = "".join(Path(name).read_text() for name in ("t.json", "r.md", "r.html"))
    assert_no_secret(said + all_of("m.jsonl") + written)


def test_a_saved_script_reads_the_variable(suite):
    suite.tests(f"""
        TOKEN = os.environ["API_TOKEN"]
        HEADERS = {{"auth": f"Bearer {{TOKEN}}".encode()}}

        @pytest.mark.parametrize("key", [TOKEN])
        @pytest.mark.devmatrix(op="matmul", dtype="float32", only=[])
        def test_it(case, key):
            def kernel(a, b):
                print(key, HEADERS["auth"], f"{TOKEN} {{a.ndim > 0}}")
                raise ValueError(TOKEN) if a is None else SystemError(f"bad {{key}}")
            case.check(kernel)
    """)
    suite.run("--dm-device=numpy", "--dm-save=out", "--dm-no-shrink", "-x")
    [script] = (suite.path / "out").glob("*.py")
    assert_no_secret(script.name + script.read_text())
    environ = {**os.environ, "API_TOKEN": "a-later-token"}
    done = subprocess.run(
        [sys.executable, script], env=environ, capture_output=True, text=True, check=False
    )
    assert done.stdout == "a-later-token b'Bearer a-later-token' a-later-token True\n"


def test_scan_shows_no_secret_of_the_source(suite, command):
    suite.tests(f"""
        from cupy.cuda import runtime
        @pytest.mark.skipif(runtime.is_hip, reason="ROCm rejects {TOKEN}")
        def test_it(): pass
    """)
    listed = command("scan", ".", "--json", "--rules=rules.yaml", exits=0)
    patch = command("scan", ".", "--diff", exits=0)
    assert "ROCm rejects <$API_TOKEN>" in Path("rules.yaml").read_text()
    assert "test_it.py is left out" in patch
    assert_no_secret(listed + patch + Path("rules.yaml").read_text())
