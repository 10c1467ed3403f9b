"""With the patch and the rules, every test does the same work as before, on every machine."""

import os
import random
import sys
from collections import Counter
from pathlib import Path

import pytest
from support.generated_suites import CONFTEST, MACHINES, STRANGERS, Writer
from support.scanning import Scanned

FILES = 3
SEEDS = range(int(os.environ.get("SCAN_SEEDS", "2")))


def work_done(pytester, monkeypatch, facts, *flags):
    monkeypatch.setenv("MACHINE", repr(facts))
    logs = []

    class Keeper:
        def pytest_sessionfinish(self):
            logs.extend(sys.modules["vendor"].LOG)

    flags = ["-p", "devmatrix", "--dm-device=pretended", "--assert=plain", "-qq", *flags]
    run = pytester.inline_run(*flags, "-p", "no:cacheprovider", plugins=[Keeper()])
    assert run.ret == 0
    return Counter(logs)


@pytest.mark.parametrize("seed", SEEDS)
def test_generated_suites_do_the_same_work_before_and_after(
    pytester, monkeypatch, capsysbinary, seed
):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    writer = Writer(random.Random(seed))
    texts = [*(writer.file() for _ in range(FILES)), writer.traps(), writer.skipping_module()]
    files = [f"test_{number}.py" for number in range(len(texts))]
    for name, text in zip(files, texts, strict=True):
        Path(name).write_text(text)
    Path("conftest.py").write_text(CONFTEST)
    project, machines = Scanned(capsysbinary), MACHINES
    if has_supported := seed % 2 == 0:
        project.supporting()
    else:
        machines = {"cuda12": MACHINES["cuda12"], "rocm7": MACHINES["rocm7"], **STRANGERS}
    before = {name: work_done(pytester, monkeypatch, facts) for name, facts in machines.items()}
    capsysbinary.readouterr()

    verdicts = Counter(check["verdict"] for check in project.checks())
    assert min(verdicts["convertible"], verdicts["manual"]) >= 5
    assert verdicts["dead"] >= 5 or not has_supported
    project.run(*files, "--rules", "rules.yaml")
    project.apply()

    for name, facts in machines.items():
        after = work_done(pytester, monkeypatch, facts, "--dm-matrix=rules.yaml")
        assert (after - before[name], before[name] - after) == ({}, {}), name
    # The patch alone must show, or this test could not fail.
    assert work_done(pytester, monkeypatch, MACHINES["rocm7"]) != before["rocm7"]
